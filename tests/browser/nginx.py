"""A real sign-on proxy: nginx, with basic authentication."""

import socket
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from perf.servers import Server, free_port
from perf.servers.packages import ROOT, installed

PASSWORD = "for tests"
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; {user}
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location /_rerank/ {{
            auth_basic "Intranet";
            auth_basic_user_file people;
            proxy_pass {service};
            proxy_set_header Host $http_host;
            proxy_set_header Authorization "";
            proxy_set_header X-Reranker-Key "{key}";
            proxy_set_header X-Forwarded-User $remote_user;
            proxy_set_header X-Reranker-Filter '{filter}';
            proxy_set_header X-Reranker-Groups "";
        }}
    }}
}}
"""


def executable():
    return next(installed("nginx", "1").glob("*bin/nginx"))


@contextmanager
def sign_on_proxy(program, service, key, filter, people):
    """Gives its URL. Each of the people signs on with PASSWORD."""
    port = free_port()

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with TemporaryDirectory(prefix="reranker-nginx-") as name:
        folder = Path(name)
        config = CONFIG.format(user="user root;" * ROOT, port=port, service=service, key=key, filter=filter)
        (folder / "nginx.conf").write_text(config)
        (folder / "people").write_text("".join(f"{person}:{{PLAIN}}{PASSWORD}\n" for person in people), "utf-8")
        with Server([program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"], folder, listens):
            yield f"http://127.0.0.1:{port}"
