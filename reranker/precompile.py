"""`python -m reranker.precompile` fills numba's cache, so that neither serving nor training has to compile."""

from pathlib import Path
from tempfile import TemporaryDirectory

from reranker.demo.installation import install


def precompile() -> None:
    """Install the demo, which serves and trains on a history that is long enough to reach every kernel."""
    with TemporaryDirectory() as folder:
        install(Path(folder), print)


if __name__ == "__main__":
    precompile()
