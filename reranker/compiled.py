"""The one way this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with a cache on disk. Kernels stay serial: web workers and joblib supply the parallelism."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def long_kernel(function: Function) -> Function:
    """A kernel that runs long enough to be worth giving up the GIL for, so that another request can go on."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", nogil=True)(function))


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", inline="always")(function))
