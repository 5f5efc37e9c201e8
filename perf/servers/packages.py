"""Programs from conda-forge and artefacts from Maven Central, installed once and shared by every checkout."""

import asyncio
import fcntl
import os
import shutil
import subprocess
from pathlib import Path

ROOT = os.geteuid() == 0
# Root runs a cluster as another user, who may not be able to read root's home or the checkout.
CACHE = (Path("/var/cache") if ROOT else Path.home() / ".cache") / "reranker-test-servers"
QUICK_JVM = "-XX:TieredStopAtLevel=1"  # A short-lived JVM spends more on optimising than it gains.


def cached(name, fill):
    """The cache's folder of this name. `fill` is called with it, unless an earlier call has succeeded."""
    folder = CACHE / name.replace(":", "_")  # A colon would split a class path.
    complete = folder / ".complete"
    umask = os.umask(0o022)
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                complete.touch()
    finally:
        os.umask(umask)
    return folder


def installed(package, version, *constraints):
    """The folder that holds a conda-forge package and all that it needs."""
    specs = [f"{package} {version}.*", *constraints]
    return cached(f"{package}-{version}", lambda prefix: asyncio.run(_install(specs, prefix)))


def java_home():
    """Java 21, which every cluster here accepts: later ones lack the security manager that the older need."""
    return installed("openjdk", "21") / "lib/jvm"


def maven(*arguments):
    """Run Maven. One on PATH is preferred, since it is set up for this machine's mirrors and certificates."""
    program, variables = shutil.which("mvn"), {"MAVEN_OPTS": QUICK_JVM}
    if not program:
        program = installed("maven", "3") / "bin/mvn"
        variables["JAVA_HOME"] = str(java_home())
    subprocess.run([program, "--batch-mode", "--quiet", *arguments], env=variables | dict(os.environ), check=True)


def artefact(coordinates):
    """The file that `group:artifact:version[:packaging]` names."""

    def download(folder):
        maven("dependency:copy", f"-Dartifact={coordinates}", f"-DoutputDirectory={folder}")

    [file] = cached(coordinates, download).glob("[!.]*")
    return file


async def _install(specs, prefix):
    import rattler

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, cache_dir=CACHE / "downloads", show_progress=False)
