"""Thin, optional adapters: scikit-learn, river, Dask, Spark, and data larger than memory."""
