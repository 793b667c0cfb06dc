"""Names for the numbers of an array, in Python and in compiled code."""

from typing import Any, ClassVar

import numpy as np


class Cells:
    """A view of an array's first numbers, under the names that a subclass annotates.

    In compiled code it costs nothing: reading or setting a name is one load or store.

    >>> class Range(Cells):
    ...     low: float
    ...     high: float
    >>> array = np.zeros(Range.size)
    >>> Range(array).high += 2
    >>> array
    array([0., 2.])
    """

    _fields: ClassVar[tuple[str, ...]] = ()
    size: ClassVar[int] = 0

    def __init__(self, array: np.ndarray) -> None:
        self._array = array

    def __init_subclass__(cls) -> None:
        cls._fields = tuple(cls.__annotations__)
        cls.size = len(cls._fields)
        for place, name in enumerate(cls._fields):
            setattr(cls, name, _cell(place))

    @classmethod
    def place(cls, name: str) -> int:
        """The index of a name."""
        return cls._fields.index(name)


def _cell(place: int) -> property:
    def write(cells: Cells, value: Any) -> None:
        cells._array[place] = value

    return property(lambda cells: cells._array[place], write)
