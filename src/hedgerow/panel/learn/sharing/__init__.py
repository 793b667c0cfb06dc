"""A table's side of `forecasters.sharing`: which rows learn together, when, and on which shards."""
