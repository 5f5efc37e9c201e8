"""A server process that does not outlive the one that started it."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

# Standard input closes however the owner ends, `kill -9` included, and that takes the process group down.
TETHER = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@"'


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def free_port():
    return free_ports(1)[0]


def wait_until(condition, seconds=30):
    """Poll until `condition()` is true, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition.__qualname__} was not true within {seconds} s")
        time.sleep(0.02)
    return result


class Server:
    """Runs `command` in `folder`, and is up once `ready()` is true. Further options go to `Popen`."""

    def __init__(self, command, folder, ready, **options):
        self._command = ["sh", "-c", TETHER, "sh", *map(str, command)]
        self._options = {"cwd": folder, "stdin": subprocess.PIPE, "start_new_session": True, **options}
        self._ready = ready
        self._process = None
        self.log = folder / "server.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def pid(self):
        return self._process.pid

    def start(self):
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
        try:
            wait_until(self._is_up, seconds=240)
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """As abrupt as a crash."""
        if self._process:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.communicate()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def hang(self):
        """Connections are still accepted, but nothing is answered."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    @contextmanager
    def hung(self):
        self.hang()
        try:
            yield
        finally:
            self.resume()

    def _is_up(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"The server ended while starting:\n{self.log.read_text()[-4000:]}")
        return self._ready()
