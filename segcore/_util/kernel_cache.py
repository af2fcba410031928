"""Loading compiled kernels without preparing numba's compiler.

With `cache=True`, numba imports its implementations of Python and NumPy, and through them SciPy,
before it loads the first kernel. That takes 0.4 s of every process, and machine code
needs none of it. This reads and writes the same files through numba's private API, so it is used
only with the releases that it was tested on.
"""

import pickle
from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding as llvm  # type: ignore[import-untyped]
from numba.core import caching, environment
from numba.core.runtime import nrt

_NEWEST_TESTED = (0, 68)
_NO_BITCODE = llvm.parse_assembly("").as_bitcode()


def enable_caching(compiled: Any) -> None:
    """Keep a jitted function's machine code on disk."""
    if numba.version_info.short > _NEWEST_TESTED:
        compiled.enable_caching()
    else:
        compiled._cache = _Cache(compiled.py_func)


class _Cache:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> Any:
        """Made on first use, because numba writes a file to find out which folder it may use."""
        cache: Any = caching.FunctionCache(self._function)
        cache._cache_file._load_data = partial(_unpickle, Path(cache.cache_path))
        return cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._files, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        nrt.rtsys.initialize(context)
        files, codegen = self._files, context.codegen()
        stored = files._cache_file.load(files._index_key(signature, codegen))
        if stored is None:
            return None
        # The bitcode beside the machine code is parsed only if a new kernel calls this one.
        (name, kind, (code, bitcode)), function, *rest = stored
        codegen._engine._defined_symbols.add(function.llvm_cpython_wrapper_name)
        loaded = files._impl.rebuild(context, ((name, kind, (code, _NO_BITCODE)), function, *rest))
        loaded.library._get_module_for_linking = cache(partial(llvm.parse_bitcode, bitcode))
        return loaded


def _unpickle(folder: Path, name: str) -> Any:
    with (folder / name).open("rb") as file:
        return _Unpickler(file).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        found: Any = super().find_class(module, name)
        if (module, name) == (environment.__name__, "_rebuild_env"):
            # It would import the module of each function that the kernel calls, for the sake of
            # globals that only object mode reads.
            return lambda _, *rest: found(__name__, *rest)
        return found
