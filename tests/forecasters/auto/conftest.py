import math
import sys

import pytest

from hedgerow import _engine

PLAIN = {"fmin": min, "fmax": max, "exp": math.exp, "fma": lambda a, b, c: a * b + c}


@pytest.fixture
def as_python(monkeypatch):
    """Lets a part's methods run uncompiled, by plain stand-ins for the processor's instructions.

    Nothing may be compiled while it is in force.
    """
    compiled = {name: getattr(_engine, name) for name in PLAIN}
    for module in [each for name, each in sys.modules.items() if name.startswith("hedgerow.")]:
        for name, plain in PLAIN.items():
            if vars(module).get(name) is compiled[name]:
                monkeypatch.setattr(module, name, plain)
