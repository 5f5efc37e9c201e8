import threading
from contextlib import ExitStack

import pytest
from werkzeug.serving import make_server


@pytest.fixture
def listen():
    """Serves a WSGI application on loopback until the test ends, and gives its port."""
    with ExitStack() as running:

        def listen(app):
            server = running.enter_context(make_server("127.0.0.1", 0, app, threaded=True))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            running.callback(server.shutdown)
            return server.port

        yield listen
