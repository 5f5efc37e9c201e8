"""The one way this package compiles a function.

Kernels use plain loops. An array expression, a sort or an assignment to a slice can add seconds to a first start.
"""

import fcntl
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import typeof_impl

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_SOURCES = sorted(file for folder in ("fuzzy", "ranking", "training") for file in (_PACKAGE / folder).rglob("*.py"))
# numba would not notice a change in another file that a kernel calls, so each version has a folder of its own.
_VERSION = crc32(b"".join(file.read_bytes() for file in _SOURCES))
_CACHE = Path(vars(numba.config)["CACHE_DIR"] or _PACKAGE / "__pycache__", f"kernels-{_VERSION:08x}")
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    """Compile with a cache on disk. Kernels stay serial: web workers and joblib supply the parallelism."""
    config = vars(numba.config)
    usual, config["CACHE_DIR"] = config["CACHE_DIR"], str(_CACHE)
    try:
        dispatcher: Any = numba.njit(cache=True, **_OPTIONS, **options)(function)
    finally:
        config["CACHE_DIR"] = usual  # The application that imports us may use numba too.
    lock_file = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
    dispatcher.compile = partial(_in_turn, lock_file, dispatcher.compile)
    return cast(Function, dispatcher)


def _in_turn(lock_file: Path, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """A process that needs a kernel which another is compiling waits, and then finds it in the cache."""
    with global_compiler_lock, ExitStack() as held:  # numba's own lock comes first, or two threads could deadlock.
        with suppress(OSError):  # Without the lock, the work is only done twice.
            fcntl.flock(held.enter_context(lock_file.open("a")), fcntl.LOCK_EX)
        return load_or_compile(signature)


def subroutine(function: Function) -> Function:
    """A function for kernels to call, which is cached as part of them. Python calls it uncompiled.

    An entry point from Python takes longer to compile than most of these do themselves.
    """
    return cast(Function, _Subroutine(function))


class _Subroutine:
    def __init__(self, function: Callable[..., Any]) -> None:
        options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
        self.function, self.compiled = function, numba.njit(**options)(function)

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


typeof_impl.register(_Subroutine, lambda value, _: numba.typeof(value.compiled))


def inlined(function: Function) -> Function:
    """A kernel for inner loops, where a call that passes arrays would cost more than its work."""
    return kernel(function, inline="always")


def reordered_sums(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, which lets the processor add several numbers at once."""
    return kernel(function, fastmath={"reassoc", "contract"})
