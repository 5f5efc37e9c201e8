"""A local server checks signatures as Amazon documents them. The credentials are made up."""

import hmac
import re
import threading
from contextlib import closing
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import pytest

from reranker.cluster import aws
from reranker.cluster.connection import Connection, authorization
from reranker.core.errors import Unavailable
from reranker.core.settings import Settings

SECRETS = {"SERVICE": "one-secret", "READER": "another-secret"}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.signers.append(self.signer(body))
        self.send_response_only(200)
        self.send_header("content-length", 0)
        self.end_headers()

    do_GET = do_POST = answer

    def signer(self, body):
        form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        if not (given := re.fullmatch(form, self.headers["authorization"] or "")):
            return None
        key_id, scope, names, signature = given.groups()
        path, _, query = self.path.partition("?")
        pairs = sorted([quote(unquote(part), "") for part in pair.partition("=")[::2]] for pair in query.split("&"))
        headers = "".join(f"{name}:{self.headers[name]}\n" for name in names.split(";"))
        canonical = [self.command, quote(path), query and "&".join(map("=".join, pairs)), headers, names]
        digest = sha256("\n".join([*canonical, sha256(body).hexdigest()]).encode()).hexdigest()
        key = f"AWS4{SECRETS[key_id]}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), sha256)
        return (key_id, *scope.split("/")[1:3]) if key.hex() == signature and "host" in names else "wrong"


@pytest.fixture
def domain(tmp_path, monkeypatch):
    profiles = tmp_path / "credentials"
    profiles.write_text(f"[reader]\naws_access_key_id=READER\naws_secret_access_key={SECRETS['READER']}\n")
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "SERVICE")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRETS["SERVICE"])
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(profiles))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    aws._credentials.cache_clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.signers, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with closing(Connection(Settings(cluster_url=(server.url,), cluster_auth="AWS eu-west-1"))) as server.client:
            yield server
        server.shutdown()


def test_the_signature_covers_the_path_the_query_and_the_body(domain):
    domain.client.call("POST", "/a*,b%2fc|/_search", {"size": 1}, params={"q": "x y:z*", "pretty": ""})
    domain.client.client.perform_request("GET", "/")
    domain.client.stream("POST", "/_bulk", iter([b"{}\n"] * 3), authorization("AWS eu-west-1")).close()
    assert domain.signers == [("SERVICE", "eu-west-1", "es")] * 3


def test_each_credential_may_have_its_own_profile(domain):
    domain.client.call("GET", "/", credentials=authorization("AWS us-east-2 service=aoss profile=reader"))
    assert domain.signers == [("READER", "us-east-2", "aoss")]
    with pytest.raises(Unavailable, match="nobody"):
        domain.client.call("GET", "/", credentials=authorization("AWS us-east-2 profile=nobody"))


def test_a_caller_cannot_ask_for_a_signature(domain):
    domain.client.call("GET", "/", credentials={})
    domain.client.call("GET", "/", credentials={"authorization": "AWS eu-west-1"})
    assert domain.signers == [None, None]
