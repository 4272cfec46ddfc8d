"""Measures a suite by the share of seeded faults that it catches."""
