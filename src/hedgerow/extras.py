"""Packages that a plain install leaves out."""

import importlib
from types import ModuleType

from hedgerow.errors import InputError


def need(module_name: str, extra: str, purpose: str) -> ModuleType:
    """The module, or an error that names its extra. `purpose` starts the error's sentence."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the extra '{extra}', as {error.name or module_name} is not "
            f'installed. Run: pip install "hedgerow[{extra}]"'
        ) from None
