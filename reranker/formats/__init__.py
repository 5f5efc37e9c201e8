"""Turns files and request bodies into events and documents, and events back into files. See docs/importing.md.

Reading has two steps. `sources` splits the input into records, with the help of `tables` and `json_records`. Then
`documents` or `events` says what each record means, the latter through `click_logs`, `ubi` or `metarank`.
"""

from reranker.formats.documents import read_documents
from reranker.formats.events import parse_events, read_events, read_ubi_indices
from reranker.formats.export import write_events
from reranker.formats.options import Notes, ReadOptions

__all__ = ["Notes", "ReadOptions", "parse_events", "read_documents", "read_events", "read_ubi_indices", "write_events"]
