"""The demo's own installation, which takes no setting from its surroundings."""

import shutil
import sys
from collections.abc import Callable
from contextlib import closing
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, Popen

from reranker.core.errors import InvalidInput
from reranker.core.files import make_private
from reranker.core.garbage import no_garbage_collection
from reranker.core.settings import Settings

MARK, READY = "demo.txt", "This folder holds the data of `reranker demo`. Delete it to start afresh.\n"
COMPILE = "import gc; gc.disable(); from reranker.ranking.warm_up import warm_up; warm_up()"


def install(folder: Path, progress: Callable[[str], None]) -> Settings:
    """Fill a folder with the demo's data, unless an earlier run has."""
    settings = Settings(data_dir=folder, people_file=Path(__file__).with_name("staff.toml"))
    mark = folder / MARK
    if not mark.exists() and any(folder.glob("*")):
        raise InvalidInput(f"{folder} holds other data. Give the demo a new folder with --data-dir.")
    if not (mark.exists() and mark.read_text()):
        if mark.exists():  # An earlier run was stopped halfway.
            shutil.rmtree(folder)
        try:
            make_private(folder)
            mark.touch()
        except OSError as error:
            raise InvalidInput(
                f"Cannot write to {folder}: {error.strerror}. Choose another with --data-dir."
            ) from error
        _populate(settings, progress)
        mark.write_text(READY)
    return settings


def _populate(settings: Settings, progress: Callable[[str], None]) -> None:
    """Meanwhile another process compiles the kernels for serving. Should it fail, this one compiles what it lacks."""
    progress("[1/4] Simulating two months of searches")
    with Popen([sys.executable, "-P", "-c", COMPILE], stderr=DEVNULL), no_garbage_collection():
        from reranker.demo import history  # Imported only now, so that the other process has a head start.
        from reranker.ranking.warm_up import warm_up_rules_and_records
        from reranker.service.models.training import retrain
        from reranker.service.service import Service

        with closing(Service(settings)) as service:
            history.run_in_shadow(service)
            progress("[2/4] Compiling the kernels, if this is the first start, and training")
            warm_up_rules_and_records()
            retrain(service.stores)
            progress("[3/4] Simulating four weeks of an A/B test")
            history.run_experiment(service)
            progress("[4/4] Training again")
            retrain(service.stores)
        import_module("reranker.web.server")  # It is needed next, and the other process has not finished yet.
