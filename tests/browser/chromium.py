"""Finding Chromium, or installing it."""

import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import urllib3

from perf.servers import Server
from perf.servers.packages import CACHE, ROOT

QUIET = ["--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Each new window would load its address bar's pages, at great cost. This list replaces Playwright's own, so it also
# repeats the features that call home.
LEAN = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,AimEnabled,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,HttpsUpgrades,PaintHolding"
)


def executable(playwright):
    """RERANKER_TEST_CHROMIUM, or one on PATH, or Playwright's own. Failing those, one is installed."""
    names = "chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path

    def found():
        return os.environ.get("RERANKER_TEST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)

    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "chromium.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not found():
            _install()
    return found()


def _install():
    if ROOT and Path("/etc/debian_version").exists() and "ubuntu" not in Path("/etc/os-release").read_text():
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update"], check=True)
        flags = ["-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]  # Another install may be running.
        subprocess.run(["apt-get", "install", *flags, "chromium"], check=True, env=environment)
    else:  # Ubuntu's own package is a snap.
        libraries = ["--with-deps"] if ROOT else []
        subprocess.run([sys.executable, "-m", "playwright", "install", *libraries, "chromium"], check=True)


class Tabs:
    """A Chromium driven by its debugging port alone, since Playwright makes every page seem visible and focused."""

    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/json"

    def open(self, url):
        return urllib3.request("PUT", f"{self._url}/new?{quote(url, safe='')}").json()["id"]

    def show(self, tab):
        assert urllib3.request("GET", f"{self._url}/activate/{tab}").status == 200

    def close(self, tab):
        assert urllib3.request("GET", f"{self._url}/close/{tab}").status == 200


@contextmanager
def real_tabs(chromium, folder):
    flags = ["--headless", "--remote-debugging-port=0", f"--user-data-dir={folder}", *QUIET, *["--no-sandbox"] * ROOT]
    announced = folder / "DevToolsActivePort"
    with Server([chromium, *flags, "about:blank"], folder, lambda: announced.exists() and announced.read_text()):
        yield Tabs(announced.read_text().split()[0])
