"""Outside data to events and documents, and back. See docs/importing.md.

`sources` turns a file into records, through `tables` and `json_records`. `documents` and `events` say what the
records mean, the latter with a reader for each kind of log: `click_logs`, `ubi` and `metarank`.
"""

from reranker.formats.documents import read_documents
from reranker.formats.events import parse_events, read_events
from reranker.formats.export import write_events
from reranker.formats.notes import Notes
from reranker.formats.options import ReadOptions
from reranker.formats.ubi import read_ubi_indices

__all__ = ["Notes", "ReadOptions", "parse_events", "read_documents", "read_events", "read_ubi_indices", "write_events"]
