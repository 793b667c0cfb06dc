"""What text means, in a file or in a table in memory: no value, a number or a time."""
