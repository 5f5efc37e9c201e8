"""An installation as its operator meets it: the command line, and real serving processes."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import urllib3

from perf.servers import free_port, wait_until
from reranker.core.settings import load_settings
from reranker.service.stores import Stores


class Installation:
    """Settings are given by name, and reach every process as RERANKER_* variables."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        variables = {f"RERANKER_{name.upper()}": str(value) for name, value in settings.items()}
        self.environment = os.environ | {"RERANKER_DATA_DIR": str(self.folder / "data")} | variables

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "reranker", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **options)

    def stores(self):
        """Its stores, opened in this process."""
        return closing(Stores(load_settings(environment=self.environment)))

    def run(self, *arguments):
        """What a command that must succeed prints."""
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        return output

    @contextmanager
    def serving(self, workers=1, command="serve"):
        """Gives a `Served` once it answers. The server and its workers are a process group of their own."""
        port = free_port()
        flags = ["--port", port, *(["--workers", workers] if workers > 1 else [])]
        with tempfile.TemporaryFile("w+") as log:
            process = self.start(command, *flags, stdout=log, stderr=log, start_new_session=True)
            served = Served(f"http://127.0.0.1:{port}", process, log)
            try:
                wait_until(served.is_up, seconds=180)
                yield served
            finally:
                process.terminate()
                process.wait(40)


class Served:
    def __init__(self, url, process, log):
        self.url, self.process, self._log = url, process, log
        self.http = urllib3.PoolManager(retries=False, timeout=30, maxsize=16)

    def request(self, method, path, body=None, headers=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **(headers or {})}
        return self.http.request(method, self.url + path, body=data, headers=headers)

    def call(self, method, path, body=None, headers=None):
        """The JSON of a request that must succeed."""
        response = self.request(method, path, body, headers)
        assert response.status == 200, response.data
        return response.json()

    def output(self):
        return os.pread(self._log.fileno(), 10_000_000, 0).decode()

    def workers(self):
        """Process ids, the latest last."""
        return [int(pid) for pid in re.findall(r"Spawning worker-\d+ with PID: (\d+)", self.output())]

    def kill(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def is_up(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"The server stopped:\n{self.output()}")
        try:
            return self.request("GET", "/_rerank/health").status == 200
        except urllib3.exceptions.HTTPError:
            return False
