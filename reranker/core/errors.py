"""The failures that are told to a caller, each with the HTTP status and error type that it is told under."""


class RerankerError(Exception):
    """The message is for the user: it says what is wrong and, where it can, how to put it right."""

    status = 500
    type = "reranker_exception"


class InvalidInput(RerankerError):
    status = 400
    type = "illegal_argument_exception"


class Unauthorised(RerankerError):
    status = 401
    type = "security_exception"


class Forbidden(Unauthorised):
    status = 403


class NotFound(RerankerError):
    status = 404
    type = "resource_not_found_exception"


class Conflict(RerankerError):
    status = 409
    type = "conflict_exception"


class Unavailable(RerankerError):
    """The journal, the cache or the cluster failed. The same call may succeed later."""

    status = 503
    type = "unavailable_exception"


class Unusable(Unavailable):
    """A generation is damaged, or has an earlier release's layout. Reading it again will not help."""


class TooLarge(InvalidInput):
    status = 413


class TooFast(RerankerError):
    status = 429
    type = "rate_limit_exception"

    def __init__(self, message: str, seconds: int) -> None:
        super().__init__(message)
        self.seconds = seconds
