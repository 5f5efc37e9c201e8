"""The version of what a journal stores."""

from reranker.errors import Conflict

FORMAT = 1


def check_format(found: int, where: str) -> None:
    if found > FORMAT:
        raise Conflict(
            f"The journal {where} has format {found}, from a newer release of reranker than this one, "
            f"which reads format {FORMAT}. It was left as it is: upgrade reranker to use it."
        )
