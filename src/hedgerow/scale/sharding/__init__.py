"""A table split by series or pool into shards that never meet, whatever engine moves the rows."""
