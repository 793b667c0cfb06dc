"""Dask, Spark and large Parquet: these route rows to shards, and do nothing else."""
