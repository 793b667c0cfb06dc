"""What the user's features add to the offset, once the shared forecast has had its say."""

import numpy as np

from hedgerow.forecasters.auto import cells
from hedgerow.forecasters.sharing.lessons import FEATURES
from hedgerow.forecasters.sharing.members import Issue


def mix_feature_offsets(issue: Issue, trust: np.ndarray, offsets: np.ndarray) -> None:
    """`offsets` are each series' own, and are mixed as `members.spell_out` mixes the weights."""
    rows, periods, notes = issue.rows, issue.periods, issue.notes
    plain, _, weighted, blend = issue.shares[periods].T * trust[rows]
    own, shift = 1 - plain - weighted, np.zeros(len(rows))
    lowest, highest = notes[rows, cells.LOWEST], notes[rows, cells.HIGHEST]
    for k, advice in enumerate(issue.advice):
        is_trusted = (lowest <= advice[rows]) & (advice[rows] <= highest)
        own -= blend * is_trusted * issue.fit.coefficients[periods, FEATURES + k]
    for f in range(issue.fit.shifts.shape[1]):
        contexts = notes[rows, cells.SIZE + 2 * f].astype(int)
        shift += np.where(contexts >= 0, issue.fit.shifts[periods, f, contexts], 0.0)
    offsets[rows] = own * offsets[rows] + blend * shift * notes[rows, cells.SCALE]
