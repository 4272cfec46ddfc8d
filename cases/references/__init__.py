"""The arithmetic that references are written in: each value carries the error that it may have."""
