"""Marks the plain functions that compiled code may call."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

MARKED: set[Callable[..., Any]] = set()


def inline(function: Function) -> Function:
    """Let compiled code call `function`, by position. From Python it stays as it is."""
    MARKED.add(function)
    return function
