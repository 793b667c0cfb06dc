"""Tables of forecasts: schema, timing, one run, files and stored state."""
