"""The credentials that an operator configures, as headers for the cluster."""

import re
from base64 import b64encode

from reranker.core.errors import InvalidInput

# Asks the node to sign the request. No caller can send it, since a header's name cannot hold a colon.
AWS_SIGNATURE = ":aws"

_TOKEN = re.compile(r"(?i:ApiKey|Bearer) +[!-~]+")
_AWS = re.compile(r"(?i:AWS) +([a-z0-9-]+(?: +(?:service|profile)=\S+)*)")


def authorization(setting: str | None) -> dict[str, str]:
    """The header for "name:password", "ApiKey ...", "Bearer ..." or "AWS region"."""
    if not setting:
        return {}
    if _TOKEN.fullmatch(setting.strip()):
        return {"authorization": setting.strip()}
    if aws := _AWS.fullmatch(setting.strip()):
        return {AWS_SIGNATURE: aws[1]}
    if ":" in setting:
        return {"authorization": f"Basic {b64encode(setting.encode()).decode()}"}
    raise InvalidInput(
        'Credentials for the cluster must be "name:password", "ApiKey ...", "Bearer ..." or, for IAM, "AWS region".'
    )
