import gzip

import pytest


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Saves text or bytes under a name, replacing what was there."""
    folder = tmp_path_factory.mktemp("formats")

    def save(content, name="log.csv"):
        content = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return folder / name

    return save
