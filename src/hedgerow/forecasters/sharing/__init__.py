"""What the series of a table learn together, on top of what each has learned alone.

All that they share is sums over rows, by the period in which the outcomes were known:

1. Sums of the experts' losses and errors give two more members, a trimmed mean and a blend,
   and the experts' record of departures.
2. Sums of the members' losses give their shares in one shared forecast, and its width.
3. Each series then weighs that forecast against its own (`guarded`).
"""
