"""The estimators. Each is a function from a `Problem` to an `Estimate`."""
