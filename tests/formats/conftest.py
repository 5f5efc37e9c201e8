import gzip

import pytest

from reranker.formats import ReadOptions, read_events


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Saves text or bytes under a name, replacing what was there."""
    folder = tmp_path_factory.mktemp("formats")

    def save(content, name="log.csv"):
        content = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return folder / name

    return save


@pytest.fixture
def read(saved):
    """Reads events from some content, with the flags of the command."""
    return lambda content, name="log.csv", **flags: list(
        read_events(saved(content, name), ReadOptions.from_flags(**flags))
    )
