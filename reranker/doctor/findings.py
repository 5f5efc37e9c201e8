"""What a check reports."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from reranker.cluster.connection import ClusterError
from reranker.core.errors import RerankerError

PROBE = "doctor"  # The name of the one value that is written, to see that writing works.
ROLE_FIX = "Give RERANKER_CLUSTER_AUTH the role that `reranker setup --role elasticsearch` (or opensearch) prints."


class Finding(msgspec.Struct, frozen=True):
    """A fault stops something from working. A warning is a risk, or a step not yet taken."""

    check: str
    status: Literal["ok", "warning", "fault"]
    detail: str
    fix: str | None = None


Findings = Iterator[Finding]


def attempt(check: str, fix: str, findings: Findings, role_fix: str = ROLE_FIX) -> Findings:
    """Yield a check's findings, and then a fault with this `fix` if the check itself fails."""
    try:
        yield from findings
    except (RerankerError, OSError) as error:
        if status_of(error) in (401, 403):
            yield Finding("permissions", "fault", f"The {check} check was refused. {error}", role_fix)
        else:
            yield Finding(check, "fault", str(error), fix)


def status_of(error: BaseException | None) -> int | None:
    """The status of the cluster's refusal, if one lies behind an error."""
    if isinstance(error, ClusterError):
        return error.status
    return status_of(error.__cause__) if error else None


def listed(names: Iterable[str], most: int = 12) -> str:
    names = sorted(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
