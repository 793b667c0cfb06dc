"""Why a user's rule or loss cannot be compiled, in a sentence or two with its file and line.

Numba pastes a function's error into that of each caller, as text. So the innermost function of the
user's puts its sentence between two marks, and `explained` finds it there in the end.
"""

import dis
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import types
from numba.core import errors

from hedgerow._engine.fingerprint import methods_of
from hedgerow._engine.packing import Layout

_PACKAGE = Path(__file__).parents[2]
_MARKED = re.compile("<mistake>(.*?)</mistake>")
_RETURN_NUMBERS = ("value", "slope", "bound", "rate", "predict", "charge")

RETURNED: dict[Callable[..., Any], Any] = {}  # the type that each function was last found to return

# From Numba's words to ours. The first that matches counts.
_CAUSES = {
    r"NRT required|returning of array|non-NRT": (
        "allocates memory, which compiled code cannot do: a new array, list or text does, and so "
        "do copies of slices and arithmetic on whole arrays. Loop over the entries, and keep "
        "working space in a field made by hr.rules.scratch(n)."
    ),
    r"Untyped global name '(\w+)'.*<class 'function'>": (
        "calls {0}, which is not compiled. Mark that function with @hr.rules.inline."
    ),
    r"Untyped global name '(\w+)'": (
        "uses {0}, which compiled code cannot read. Use a number, a tuple or an array."
    ),
    r"name '(\w+)' is not defined": "uses the name {0}, which is not defined.",
    r"Unknown attribute '(\w+)' of type Module\(<module '(\w+)": (
        "uses {1}.{0}, which compiled code does not have. Use loops, arithmetic and math."
    ),
    r"arguments by position|unexpected keyword argument": (
        "passes an argument by name. Pass them all by position."
    ),
    r"Function\(<function (\w+) at[^\n]*>\) found for signature:\s+>>> \w+(\([^\n]*)": (
        "calls {0}{1}, which compiled code cannot do. Check the arguments, or write a loop."
    ),
    r"Unknown attribute '(\w+)' of type (\w+)": "uses .{0}, which {1} does not have.",
    r"function (?:get|set)item>\) found for signature:\s+>>> \w+\(array\([^)]*\), float": (
        "indexes an array with a float. Use int(...)."
    ),
    r"Can't unify return type|Cannot unify": (
        "gives one variable, or its result, values of different types. Keep to one."
    ),
    r"No implementation of function.*?>>> ([^\n]+)": "uses {0}, which compiled code cannot do.",
}


def is_users(function: Callable[..., Any]) -> bool:
    return not Path(function.__code__.co_filename).is_relative_to(_PACKAGE)


def located(error: Exception, function: Callable[..., Any]) -> Exception:
    """The error to raise for one that arose while `function` was compiled."""
    text, file = str(error), function.__code__.co_filename
    if isinstance(error, errors.ForceLiteralArg) or not is_users(function) or _MARKED.search(text):
        return error
    for step in dis.get_instructions(function):
        if step.opname == "STORE_ATTR" and step.positions:  # Numba gives no line for this.
            cause = (
                f"assigns to the field {step.argval}, but only the entries of arrays can change. "
                f"Assign to {step.argval}[k], and keep a changing number in an array of length 1."
            )
            return _marked(function, cause, step.positions.lineno)
    lines = re.findall(re.escape(file) + r"(?: \(|\", line )(\d+)", text)
    place = getattr(error, "loc", None)
    if place is not None and place.filename == file:
        lines.insert(0, place.line)
    return _marked(function, _cause(text), *lines[:1])


def check_call(function: Callable[..., Any], count: int) -> None:
    """Refuse a user's method that cannot be called with `count` arguments, `self` included."""
    signature = inspect.signature(function)
    try:
        signature.bind(*range(count))
    except TypeError:
        if is_users(function):
            names = ", ".join(signature.parameters)
            cause = f"takes ({names}), but is called with {count} arguments, counting self."
            raise _marked(function, cause) from None


def explained(error: Exception, layout: Layout) -> str | None:
    """What the user is told; None if no code of theirs took part."""
    text = str(error)
    if found := _MARKED.search(text):
        return found[1]
    methods = _users_methods(layout)
    missing = re.search(r"Unknown attribute '(\w+)' of type (\w+)", text)
    for kind, method in methods:
        if missing and kind.__name__ == missing[2]:
            return f"{_place(method)}: {missing[2]} needs a method named {missing[1]}."
        returned = RETURNED.get(method, types.float64)
        if method.__name__ in _RETURN_NUMBERS and not isinstance(returned, types.Number):
            return f"{_place(method)}: {method.__name__} must return one number, not {returned}."
    for kind, method in methods[:1]:
        return f"{_place(method)}: {kind.__name__} cannot be compiled: {_gist(text)}."
    return None


def _users_methods(layout: Layout) -> list[tuple[type, Callable[..., Any]]]:
    kind, *fields = layout
    if not isinstance(kind, type):
        return []
    own = [(kind, method) for method in methods_of(kind).values() if is_users(method)]
    return own + [pair for field in fields for pair in _users_methods(field)]


def _marked(function: Callable[..., Any], cause: str, line: Any = None) -> Exception:
    sentence = f"{_place(function, line)}: {function.__name__} {cause}"
    return errors.TypingError(f"<mistake>{sentence}</mistake>")


def _place(function: Callable[..., Any], line: Any = None) -> str:
    return f"{function.__code__.co_filename}, line {line or function.__code__.co_firstlineno}"


def _cause(text: str) -> str:
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, text, re.DOTALL):
            return cause.format(*found.groups())
    return f"cannot be compiled: {_gist(text)}."


def _gist(text: str) -> str:
    """The first sentence of Numba's that says something."""
    lines = (line.strip() for line in re.sub(r"\x1b\[[\d;]*m", "", text).splitlines())
    said = next((line for line in lines if line and not line.startswith("Failed in")), "")
    return said.split(". ")[0][:160].rstrip(".:")
