"""Compile functions for the layout of their arguments, with a cache that never goes stale."""

import functools
import logging
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys

from hedgerow._engine import fingerprint
from hedgerow._engine.calls import inline
from hedgerow._engine.methods import DEFAULT_METHODS
from hedgerow._engine.packing import Layout, pack, unpacker
from hedgerow._engine.pipeline import KERNEL_OPTIONS
from hedgerow._engine.state import address

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_log = logging.getLogger("hedgerow")
_COMPILING = "Compiling for this machine; later runs start at once."
_lock = threading.RLock()
_ENGINE_SOURCE = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]


class Kernel(Generic[Arguments, Returned]):
    """A function that is compiled on first use, for each layout of its arguments.

    Arguments are C-contiguous arrays, numbers, and nested NamedTuples of them, whose methods it
    may call. It releases the GIL, cannot allocate, and may raise an error with a constant message.
    """

    def __init__(self, function: Callable[Arguments, Returned]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._entries: dict[Layout, Callable[[int], Returned]] = {}

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        return self.bind(*args, **kwargs)()

    def bind(self, *args: Any) -> Callable[[], Returned]:
        """Fix the arguments, for many cheap calls. Arrays may change in place between them."""
        words: list[int] = []
        layout = pack(args, words)
        if layout not in self._entries:
            with _lock:
                if layout not in self._entries:
                    self._entries[layout] = _compile(self._function, layout)
        memory = np.array(words, np.int64)
        entry, start = self._entries[layout], address(memory)
        return lambda _keep_alive=(memory, args): entry(start)  # type: ignore[misc]


kernel = Kernel


def _entry(start: int) -> Any:
    return _function(*_unpack(start))  # type: ignore[name-defined]  # noqa: F821


def _compile(function: Callable[..., Any], layout: Layout) -> Callable[[int], Any]:
    parts = fingerprint.reachable(function, layout)
    names = {name for part in parts if isinstance(part, types.CodeType) for name in part.co_names}
    defaults = [method for name, method in DEFAULT_METHODS.items() if name in names]
    parts += fingerprint.reachable(*defaults, *_ENGINE_SOURCE)
    scope = {"__name__": __name__, "_function": inline(function), "_unpack": unpacker(layout)}
    entry = types.FunctionType(_entry.__code__, scope)
    entry.__qualname__ = f"{function.__name__}_{fingerprint.digest(parts)}"
    dispatcher = numba.njit(**KERNEL_OPTIONS)(entry)
    try:
        dispatcher._cache = _QuickCache(entry)
    except RuntimeError:
        _log.debug("No folder for compiled code is writable; set NUMBA_CACHE_DIR to keep it.")
        _log.info(_COMPILING)
    return dispatcher.compile((numba.int64,))


class _QuickCache(caching.FunctionCache):
    """Loads without first importing all that Numba can compile, which takes a third of a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # for a user's helper that allocates
        if (compiled := self._load_overload(signature, context)) is None:
            _log.info(_COMPILING)
        return compiled
