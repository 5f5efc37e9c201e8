"""What a worker does in the background: write its log, refill the cache, expire old feedback, and train if it must."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import timedelta

from msgspec.structs import replace

from reranker.core.errors import RerankerError
from reranker.core.settings import as_environment
from reranker.service.feedback.recording import FLUSH_SECONDS, Recorder
from reranker.service.feedback.writer import Writer
from reranker.service.leases import Leases
from reranker.service.models import generations
from reranker.service.privacy.policy import retention_cutoff
from reranker.service.reports.summaries import drop_outdated
from reranker.service.state import State
from reranker.service.stores import Stores

CHECK_SECONDS = 1.0
SWEEP_SECONDS = 5.0
EXPIRY_SECONDS = 3_600.0
TRAINING_PAUSE = 60.0  # After a training that failed.
REPORT_PAUSE = 30.0
LATE_VISITS = timedelta(hours=1)  # How long after its time a visit may have been reported.
FILLED = "filled"  # In the cache for as long as people's activity is.

log = logging.getLogger(__name__)


class BackgroundJobs:
    def __init__(self, stores: Stores, recorder: Recorder) -> None:
        self._stores, self._recorder, self._leases = stores, recorder, Leases(stores.cache)
        self._stopped = threading.Event()
        self._threads: list[threading.Thread] = []
        self.report_days = 0  # Set this to have so many days of the journal summarised for the report.

    def start(self) -> None:
        self.every(FLUSH_SECONDS, self._recorder.flush, at_exit=True)
        for job in self._leases.renew, self.refill, self._expire_if_due, self._train_if_due, self._report_if_asked:
            self.every(CHECK_SECONDS, job)
        self.every(SWEEP_SECONDS, lambda: drop_outdated(self._stores))  # An erasure may have come by another host.

    def every(self, seconds: float, job: Callable[[], object], at_exit: bool = False) -> None:
        self._threads.append(threading.Thread(target=self._repeat, args=(job, seconds, at_exit), name="reranker-job"))
        self._threads[-1].start()

    def stop(self) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def refill(self) -> None:
        """Put back whatever the cache has lost or missed. One worker does it, and the others go on serving."""
        stores = self._stores
        stores.shared.sync_search_ids()
        stores.shared.policy()  # Loaded here so that no request waits for it, even while the cache is down.
        state = stores.shared.sync_cache()
        if state.generation and not generations.is_loaded(stores, state.generation):
            with self._leases.taken("loading") as ours:
                if ours:
                    state = generations.restore(stores, state.generation)
        generations.unload_deleted(stores, state)
        if state.missed or stores.cache.read([FILLED])[0] == [None]:
            with self._leases.taken("filling") as ours:
                if ours:
                    self._fill(state)

    def _fill(self, state: State) -> None:
        """Everything that the generation may not have learned yet acts at once again."""
        stores = self._stores
        stores.cache.delete([FILLED])  # Should this worker die, another finds it gone.
        stores.shared.update(lambda state: replace(state, missed=False))
        manifest = next((kept for kept in generations.manifests(stores) if kept.id == state.generation), None)
        self._recorder.replay(manifest.newest_visit - LATE_VISITS if manifest else None)
        if self._leases.holds("filling"):  # If not, the cache was lost again meanwhile.
            stores.cache.put({FILLED: b"yes"})

    def _expire_if_due(self) -> None:
        """Delete old feedback. Activity that holds a profile never expires, so it is written anew without any."""
        stores, cutoff = self._stores, retention_cutoff(self._stores.settings)
        if self._leases.is_due(f"expiry {stores.settings.retention_days}", EXPIRY_SECONDS):
            if cutoff:
                stores.journal.expire(cutoff)
            Writer(stores).settle_profiles(stores.journal.choices())

    def _train_if_due(self) -> None:
        shared = self._stores.shared
        if not shared.read().needs_training:
            return
        with self._leases.taken("training") as ours:
            if not (ours and (seen := shared.read()).needs_training):
                return
            log.info("Training, as an operator asked, or to replace a generation that is unusable or outdated.")
            began = time.monotonic()
            if self._run_command("train", *([] if seen.requested else ["--repair"])):
                # Cleared even if there was nothing to train on.
                shared.update(lambda state: replace(state, lost=False, requested=state.requested > seen.requested))
                self._ends_within(time.monotonic() - began)  # Erasures that come meanwhile share the next training.
            else:
                self._ends_within(TRAINING_PAUSE)

    def _report_if_asked(self) -> None:
        if self.report_days:
            self._run_command("report", "--json", f"--days={self.report_days}")
            self._ends_within(REPORT_PAUSE)
            self.report_days = 0

    def _run_command(self, *arguments: str) -> bool:
        """Run `reranker` as a child process, for work that needs more memory or time than a worker can spare."""
        command = [sys.executable, "-P", "-m", "reranker", *arguments]
        environment = os.environ | as_environment(self._stores.settings)
        quiet = subprocess.DEVNULL  # A traceback could quote a query.
        with subprocess.Popen(command, env=environment, stdout=quiet, stderr=quiet) as child:
            while child.poll() is None:
                if self._ends_within(0.1):
                    child.kill()  # The state still asks for a training, so another worker starts it again.
                    return False
        if child.returncode:
            log.error("`reranker %s` ended with status %d. Run it yourself to see why.", arguments[0], child.returncode)
        return not child.returncode

    def _ends_within(self, seconds: float) -> bool:
        """Wait so long, or until the service is stopped or the process is ending."""
        for _ in range(max(1, round(seconds / 0.1))):
            if self._stopped.wait(min(seconds, 0.1)) or not threading.main_thread().is_alive():
                return True
        return False

    def _repeat(self, job: Callable[[], object], seconds: float, at_exit: bool) -> None:
        """Python waits for this thread when the process ends, so the last searches are written on any WSGI server."""
        complaint, ending = None, False
        while not ending:
            ending = self._ends_within(CHECK_SECONDS if complaint else seconds)
            try:
                if at_exit or not ending:
                    job()
                complaint = None
            except Exception as error:
                ours = isinstance(error, RerankerError)  # Another's message may quote anything.
                message = str(error) if ours else "A background job failed."
                if message != complaint:
                    log.warning("%s", message, exc_info=not ours)
                complaint = message
