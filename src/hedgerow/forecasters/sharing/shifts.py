"""What the user's features add to the offset, once the shared forecast has had its say."""

import numpy as np

from hedgerow.forecasters.auto.note import SIZE, Note
from hedgerow.forecasters.sharing.lessons import SIGNALS
from hedgerow.forecasters.sharing.members import Issue


def mix_feature_offsets(issue: Issue, trust: np.ndarray, offsets: np.ndarray) -> None:
    """`offsets` are each series' own, and are mixed as `members.spell_out` mixes the weights."""
    rows, periods, notes = issue.rows, issue.periods, issue.notes
    plain, _, weighted, blend = issue.shares[periods].T * trust[rows]
    own, shift = 1 - plain - weighted, np.zeros(len(rows))
    lowest, highest = notes[rows, Note.place("lowest")], notes[rows, Note.place("highest")]
    for k, advice in enumerate(issue.advice):
        is_rest = (lowest <= advice[rows]) & (advice[rows] <= highest)
        own -= blend * is_rest * issue.fit.coefficients[periods, SIGNALS + k]
    for f in range(issue.fit.shifts.shape[1]):
        contexts = notes[rows, SIZE + 2 * f].astype(int)
        shift += np.where(contexts >= 0, issue.fit.shifts[periods, f, contexts], 0.0)
    mixed = own * offsets[rows] + blend * shift * notes[rows, Note.place("scale")]
    offsets[rows] = mixed * (1 - notes[rows, Note.place("followed")])
