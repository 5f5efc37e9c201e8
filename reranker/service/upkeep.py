"""What a worker does in the background: write its log, refill a cache that was lost, and finish erasures."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from datetime import timedelta
from itertools import islice

from reranker.errors import RerankerError
from reranker.events import TaskProfile
from reranker.history import History, slimmed
from reranker.service import generations
from reranker.service.activity import remember
from reranker.service.recording import FLUSH_SECONDS, Recorder
from reranker.service.site import Site
from reranker.service.state import State
from reranker.settings import as_environment

CHECK_SECONDS = 1.0
LEASE_SECONDS = (
    30  # How long other workers leave a job to the one that took it, unless that one says it is still at it.
)
FILLED = "filled"  # In the cache for as long as people's activity is.
MOST_REPLAYED = 200_000

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, site: Site, recorder: Recorder) -> None:
        self._site, self._recorder = site, recorder
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []
        self._purge: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.every(FLUSH_SECONDS, self._recorder.flush, at_exit=True)
        self.every(CHECK_SECONDS, self._check)

    def every(self, seconds: float, job: Callable[[], object], at_exit: bool = False) -> None:
        self._threads.append(threading.Thread(target=self._repeat, args=(job, seconds, at_exit), name="upkeep"))
        self._threads[-1].start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()
        self._recorder.flush()

    def refill(self) -> State:
        """Put back whatever the cache has lost. One worker does it, and the others go on serving."""
        site = self._site
        state = site.announce()
        if state.generation and not generations.is_loaded(site, state.generation) and self._lease("loading"):
            generations.load(site, state.generation)
            generations.unload_others(site, site.state())
            site.cache.delete(["lease:loading"])
        if site.cache.read([FILLED])[0] == [None] and self._lease("filling"):
            self._replay(state)
            site.cache.put({FILLED: b"yes"})
            site.cache.delete(["lease:filling"])
        return state

    def _check(self) -> None:
        state = self.refill()
        if self._purge and self._purge.poll() is None:
            self._site.cache.put({"lease:purging": b"taken"}, LEASE_SECONDS)
        elif self._purge:
            if self._purge.returncode == 0:  # After a failure the lease is left to run out, which paces the retries.
                self._site.cache.delete(["lease:purging"])
            self._purge = None
        elif state.needs_purge and self._lease("purging"):
            # In a process of its own, since training needs more memory and libraries than a worker should hold.
            command = [sys.executable, "-m", "reranker", "train"]
            environment = os.environ | as_environment(self._site.settings)
            self._purge = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)

    def _replay(self, state: State) -> None:
        """Everything that the generation may not have learned yet acts at once again."""
        site, since = self._site, None
        if state.generation:
            newest = generations.manifest_of(site, state.generation).newest_visit
            since = newest - timedelta(hours=1)
        policy = site.policy(state)
        visits = History.of(slimmed(islice(site.journal.events(since), MOST_REPLAYED))).visits
        profiles = [choice for choice in site.journal.choices() if isinstance(choice, TaskProfile)]
        remember(site, [*policy.learnable(visits), *profiles])

    def _lease(self, job: str) -> bool:
        return self._site.cache.swap(f"lease:{job}", None, b"taken", LEASE_SECONDS)

    def _repeat(self, job: Callable[[], object], seconds: float, at_exit: bool) -> None:
        """Python waits for this thread when the process ends, so the last searches are written on any WSGI server."""
        complaint, running = None, True
        while running:
            running = not self._stopped.wait(seconds) and threading.main_thread().is_alive()
            try:
                if running or at_exit:
                    job()
                complaint = None
            except Exception as error:
                if str(error) != complaint:
                    log.warning("%s", error, exc_info=not isinstance(error, RerankerError))
                complaint = str(error)
