"""`python -m reranker.precompile` fills numba's cache, so that neither serving nor training has to compile."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from reranker.demo.installation import demo_settings, populate
from reranker.ranking.warm_up import warm_up
from reranker.service.models.training import retrain
from reranker.service.stores import Stores


def precompile() -> None:
    """Training's kernels are reached by training, on the demo's history, which is long enough to fit a blend."""
    warm_up()
    with TemporaryDirectory() as folder, closing(Stores(demo_settings(Path(folder)))) as stores:
        populate(stores)
        retrain(stores)


if __name__ == "__main__":
    precompile()
