"""Outside data to events and documents, and back. See docs/importing.md."""

from reranker.formats.documents import read_documents
from reranker.formats.events import parse_events, read_events
from reranker.formats.export import write_events
from reranker.formats.options import ReadOptions
from reranker.formats.ubi import read_ubi_indices

__all__ = ["ReadOptions", "parse_events", "read_documents", "read_events", "read_ubi_indices", "write_events"]
