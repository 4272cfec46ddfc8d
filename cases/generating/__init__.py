"""From an operator and a seed to cases, and from a case to its arrays."""
