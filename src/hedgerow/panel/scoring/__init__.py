"""From a run to its score table: what was asked, the sums that answer it, and their figures."""
