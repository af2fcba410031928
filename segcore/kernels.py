"""The one way that hot loops are compiled."""

import logging
from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., object])

logger = logging.getLogger("segcore")


def kernel(function: _Function) -> _Function:
    """Compile a loop that runs without the GIL, and keep it on disk for the next process.

    numba caches beside the source, or in the user's cache folder where that is read-only. It does
    not notice edits to a callee in another file, so a kernel calls only kernels of its own file.
    """
    compile_ = numba.njit(cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(_Function, compile_(function))


# Leaves out "nnan" and "ninf": kernels use infinity for "no such candidate".
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run."""

    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            logger.warning("Compiling segcore's kernels. This happens once for an installation.")

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
