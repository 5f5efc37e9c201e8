import subprocess
import threading
from pathlib import Path

import pytest
from werkzeug.serving import make_server

from perf.servers.packages import QUICK_JVM, cached, java_home, maven
from reranker.core.events import digest

pytestmark = pytest.mark.needs("security")

FOLDER = Path(__file__).with_name("java")


def test_the_official_java_client_works_through_the_proxy(site, worker):
    def download(folder):
        maven("--file", FOLDER / "pom.xml", "dependency:copy-dependencies", f"-DoutputDirectory={folder}")

    libraries = cached(f"java-client-{digest((FOLDER / 'pom.xml').read_bytes())}", download)
    with make_server("127.0.0.1", 0, worker.app, threaded=True) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        arguments = f"http://127.0.0.1:{server.port}", site.index, site.headers("ana")["authorization"]
        command = java_home() / "bin/java", QUICK_JVM, "-cp", libraries / "*", FOLDER / "FrontEnd.java", *arguments
        done = subprocess.run(command, capture_output=True, text=True, timeout=180)
        server.shutdown()
    expected = ["search law3 of 10", "facet law 10", "msearch law3", "get true", "delete 403"]
    assert done.stdout.splitlines() == expected, done.stderr
