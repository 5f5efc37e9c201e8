import socket

import pytest

from reranker.core.errors import InvalidInput
from reranker.core.settings import Settings
from reranker.web.server import serve


def test_a_port_in_use_is_refused_even_if_its_holder_would_share_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder, pytest.raises(InvalidInput, match="in use"):
        serve(Settings(data_dir=tmp_path), "localhost", holder.getsockname()[1], workers=1)
