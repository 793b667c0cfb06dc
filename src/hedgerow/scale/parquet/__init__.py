"""A backtest of Parquet data that is larger than memory."""
