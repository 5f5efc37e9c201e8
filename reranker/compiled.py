"""The one way this package compiles a function."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_FOLDERS = (Path(__file__).with_name(name) for name in ("fuzzy", "learning", "ranking"))  # Those that have kernels.
_SOURCES = crc32(b"".join(file.read_bytes() for folder in _FOLDERS for file in sorted(folder.glob("*.py"))))


def kernel(function: Function, **options: Any) -> Function:
    """Compile with a cache on disk. Kernels stay serial: web workers and joblib supply the parallelism."""
    # numba files a kernel under this name, and would not notice a change in another file that it calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))


def long_kernel(function: Function) -> Function:
    """A kernel that runs long enough to be worth giving up the GIL for, so that another request can go on."""
    return kernel(function, nogil=True)


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return kernel(function, inline="always")
