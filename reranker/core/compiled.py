"""The one way this package compiles a function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(file for folder in ("fuzzy", "ranking", "training") for file in (_PACKAGE / folder).rglob("*.py"))
# numba would not notice a change in another file that a kernel calls, so each version has a folder of its own.
_VERSION = crc32(b"".join(file.read_bytes() for file in _SOURCES))
_CACHE = Path(vars(numba.config)["CACHE_DIR"] or _PACKAGE / "__pycache__", f"kernels-{_VERSION:08x}")


def kernel(function: Function, **options: Any) -> Function:
    """Compile with a cache on disk. Kernels stay serial: web workers and joblib supply the parallelism."""
    config = vars(numba.config)
    usual, config["CACHE_DIR"] = config["CACHE_DIR"], str(_CACHE)
    try:
        return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))
    finally:
        config["CACHE_DIR"] = usual  # The application that imports us may use numba too.


def long_kernel(function: Function) -> Function:
    """A kernel that runs long enough to be worth giving up the GIL for, so that another request can go on."""
    return kernel(function, nogil=True)


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return kernel(function, inline="always")


def reordered_sums(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, which lets the processor add several numbers at once."""
    return kernel(function, fastmath={"reassoc", "contract"})
