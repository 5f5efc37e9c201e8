"""Work that needs more memory or time than a worker can spare runs as a `reranker` command, in a child process."""

import os
import subprocess
import sys
import threading
import time
from math import inf

from reranker.core.settings import Settings, as_environment

PAUSE_SECONDS = 30.0


def start_command(settings: Settings, *arguments: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "reranker", *arguments]
    quiet = subprocess.DEVNULL  # A traceback could quote a query.
    return subprocess.Popen(command, env=os.environ | as_environment(settings), stdout=quiet, stderr=quiet)


class OccasionalCommand:
    """Runs a command without waiting for it. Asking again while it runs, or soon after, does nothing."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._running, self._ended = settings, threading.Lock(), -inf

    def request(self, *arguments: str) -> None:
        if time.monotonic() - self._ended > PAUSE_SECONDS and self._running.acquire(blocking=False):
            threading.Thread(target=self._run, args=arguments, daemon=True).start()

    def _run(self, *arguments: str) -> None:
        try:
            start_command(self._settings, *arguments).wait()
        finally:
            self._ended = time.monotonic()
            self._running.release()
