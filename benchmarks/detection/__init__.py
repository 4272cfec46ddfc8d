"""Generic faults around every operator, and the share of them that generated cases find."""
