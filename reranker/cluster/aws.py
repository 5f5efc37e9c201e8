"""Signing requests for Amazon OpenSearch Service with Signature Version 4."""

from collections.abc import Mapping
from functools import cache
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from urllib3.util import parse_url

from reranker.cluster.credentials import AWS_SIGNATURE
from reranker.cluster.node import Content
from reranker.core.errors import TooLarge, Unavailable

try:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
    from botocore.session import Session
except ImportError as error:
    raise Unavailable("Signing for AWS needs the `aws` extra: pip install botocore.") from error

MAX_BODY_BYTES = 100 << 20  # The most that Amazon's largest instances accept.


def signed(
    method: str, origin: str, target: str, body: Content, headers: Mapping[str, str]
) -> tuple[str, bytes | None, dict[str, str]]:
    """The target, body and headers to send. The signature covers the body, so a streamed one is read first."""
    region, *named = headers[AWS_SIGNATURE].split()
    options = dict(option.split("=", 1) for option in named)
    body = _whole(body)
    path, _, query = target.partition("?")
    if query:  # Spelt as the signature's canonical form has it.
        target = f"{path}?{urlencode(parse_qsl(query, keep_blank_values=True), quote_via=quote)}"
    digest = {"x-amz-content-sha256": sha256(body or b"").hexdigest()}
    request = AWSRequest(method, parse_url(origin + target).url, digest)
    try:
        credentials = _credentials(options.get("profile")).get_frozen_credentials()
        SigV4Auth(credentials, options.get("service", "es"), region).add_auth(request)
    except (BotoCoreError, ClientError) as error:
        raise Unavailable(f"The request could not be signed for AWS: {error}") from error
    unsigned = {name: value for name, value in headers.items() if not name.lower().startswith((":", "x-amz-"))}
    return target, body, unsigned | dict(request.headers)


@cache
def _credentials(profile: str | None) -> Any:
    """Found wherever AWS's own tools look. Temporary ones renew themselves."""
    if (credentials := Session(profile=profile).get_credentials()) is None:
        raise NoCredentialsError
    return credentials


def _whole(body: Content) -> bytes | None:
    if isinstance(body, bytes | None):
        return body
    whole = bytearray()
    for chunk in body:
        whole += chunk
        if len(whole) > MAX_BODY_BYTES:
            raise TooLarge(f"Amazon OpenSearch Service accepts at most {MAX_BODY_BYTES >> 20} MB in a request.")
    return bytes(whole)
