"""Programs from conda-forge, installed once and shared by every checkout."""

import asyncio
import fcntl
import os
from pathlib import Path

ROOT = os.geteuid() == 0
# Root runs OpenSearch as another user, who may not be able to read root's home or the checkout.
CACHE = (Path("/var/cache") if ROOT else Path.home() / ".cache") / "reranker-test-servers"


def installed(package, version, *constraints):
    """The folder that holds the package and all that it needs."""
    prefix = CACHE / f"{package}-{version}"
    complete = prefix / ".complete"
    umask = os.umask(0o022)
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                asyncio.run(_install([f"{package} {version}.*", *constraints], prefix))
                complete.touch()
    finally:
        os.umask(umask)
    return prefix


async def _install(specs, prefix):
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=CACHE / "downloads", show_progress=False)
