"""From thousands of failing cases to a few causes, each with a condition and a small example."""
