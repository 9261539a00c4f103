"""Standard errors, intervals, forecasts and diagnostics at an estimate."""
