"""`bounds=`: what is issued is cut to each row's limits. Learners see the forecast as it was."""

import numpy as np

from hedgerow.options import BOUNDS
from hedgerow.panel.read.layouts.points import Played, move


def keep_within(played: Played) -> None:
    rows, answers = played.rows, played.answers
    if rows.floor is not None:
        move(played, BOUNDS, np.clip(answers.forecasts, rows.floor, rows.ceiling))
        np.clip(answers.bounds, rows.floor, rows.ceiling, out=answers.bounds)
