"""Operators, a module or package for each family. They are found by name, and loaded when first used."""
