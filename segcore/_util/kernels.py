"""The one way that hot loops are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from segcore._util.kernel_cache import enable_caching

_Function = TypeVar("_Function", bound=Callable[..., object])

_CONFIG: Any = numba.config

logger = logging.getLogger("segcore")


def kernel(function: _Function) -> _Function:
    """Compile a loop that runs without the GIL, and keep it on disk for the next process.

    numba caches beside the source, or in the user's cache folder where that is read-only. It does
    not notice edits to a callee in another file. After editing a public kernel or `lanes`,
    delete the `__pycache__` folders.
    """
    compile_ = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", forceinline=True)
    compiled = compile_(function)
    enable_caching(compiled)
    return cast(_Function, compiled)


# Leaves out "nnan" and "ninf": kernels use infinity for "no such candidate".
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


class _WhileCompiling(event.Listener):
    """Explains the pause of a first run, and has our kernels alone compiled with SLP vectorising.

    That saves a tenth of a run, in short loops of fixed length. It is a global setting that numba
    has left off since an old LLVM miscompiled with it; the tests compare our kernels with NumPy.
    """

    def __init__(self) -> None:
        self._said = False
        self._before: list[int] = []

    def on_start(self, started: event.Event) -> None:
        self._before.append(_CONFIG.SLP_VECTORIZE)
        if str(started.data["dispatcher"].py_func.__module__).startswith("segcore."):
            _CONFIG.SLP_VECTORIZE = 1
            if not self._said:
                logger.warning(
                    "Compiling segcore's kernels. This happens once for an installation."
                )
            self._said = True

    def on_end(self, _: event.Event) -> None:
        _CONFIG.SLP_VECTORIZE = self._before.pop()


event.register("numba:compile", _WhileCompiling())
