"""What `auto` notes about a forecast when it issues it: the first cells of its memo.

An outcome is judged by this note alone. So the series' own learner, the layer that series share
and the intervals all judge it alike, whenever each of them gets to see it.
"""

from hedgerow._engine import Cells

SIGNALS = ("change", "bias", "persistence", "spread")


class Note(Cells):
    # Of the rest: the models that were not left out.
    forecast: float  # the series' own, before any departure is followed
    median: float
    lowest: float
    highest: float
    floor: float  # where a forecast made of them must lie
    ceiling: float

    # What the series' past said.
    scale: float  # the error to expect
    ordinary: float  # the largest miss that is no surprise
    band: float  # the distance from the median beyond which a model departs
    least: float  # the lowest outcome that can well be true
    peak: float  # the largest outcome so far, in size; 0 until the series has begun
    echo: float  # 1 or -1 after a surprise, up or down, that no model foresaw
    fall: float  # 1 at the series' usual level, and towards 0 far below it
    issued: float  # by the series' clock

    # The `SIGNALS`.
    change: float
    bias: float
    persistence: float
    spread: float

    # Of the models that depart. All are 0 if none does.
    target: float  # the advice with the best record
    followed: float  # its weight
    unproven: float  # how little the series itself knows of them, up to 1

    doubt: float  # why the outcome was set aside, once it is known

    # The layer that series share writes these. Without it they are 0.
    lean: float  # of a quantile, from the middle of its forecast
    weighted: float
    blend: float
    shared: float
    is_shared: float
    is_untaught: float


# For each of the user's features, two more cells follow: the row's context, and its correction.
SIZE = Note.size
