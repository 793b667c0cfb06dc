"""The cells of an old memo of `auto` that hold what was known when its forecast was issued.

Issued again today, a round would know later outcomes, and would not know how long it has waited.
"""

import numpy as np

from hedgerow.forecasters.auto.note import Note

_FIRST_SIZE, _SECOND_NOTE_SIZE = 19, 19
# By version: the places of the cells that a `Note` has too.
_NOTES = {
    1: {"forecast": 10, "bias": 15, "change": 16, "persistence": 17},
    2: {"forecast": 0, "change": 9, "bias": 10, "persistence": 11, "issued": 13},
}
_FIRST_MEMBERS = [0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 10]  # no tracker, and the verdict for "contexts"


def carry_over(old: np.ndarray, version: int, renewed: np.ndarray) -> None:
    """Write them into the rule's `renewed` cells. The rule's are the last of the `old` ones."""
    rest = renewed[:, Note.size :]  # the features' cells, and the members' forecasts
    if version == 1:
        old = old[:, -_FIRST_SIZE:]
        rest[:] = old[:, _FIRST_MEMBERS]
    else:
        old = old[:, -_SECOND_NOTE_SIZE - rest.shape[1] :]
        rest[:] = old[:, _SECOND_NOTE_SIZE:]
    for name, place in _NOTES[version].items():
        renewed[:, Note.place(name)] = old[:, place]
