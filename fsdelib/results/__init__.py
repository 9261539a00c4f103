"""The presentation of an estimate: the `Result` class, its summary and its plots."""
