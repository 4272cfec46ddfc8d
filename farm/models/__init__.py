"""Whole models: which of their operators a library has, whether it runs them right, and how fast."""
