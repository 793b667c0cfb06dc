"""What `auto` notes about a forecast when it issues it: the first cells of its memo.

Learning reads them back. In a table, so does the layer that is shared between series.
"""

FEATURES = ("change", "bias", "persistence", "spread")

FORECAST, MEDIAN = 0, 1  # the series' own forecast, and the median of the trusted advice
LOWEST, HIGHEST = 2, 3  # the advice that was trusted
LEAST, MOST = 4, 5  # the outcomes that will be believed
FLOOR, CEILING = 6, 7  # where any forecast must lie
SCALE = 8  # the error to expect
CHANGE, BIAS, PERSISTENCE, SPREAD = range(9, 13)
ISSUED = 13  # by the series' clock

# The shared layer writes these, which are 0 without it.
WEIGHTED, BLEND, SHARED, IS_SHARED, IS_UNTAUGHT, SIZE = range(14, 20)

# For each of the user's features, two more follow: the row's context, and its correction.
