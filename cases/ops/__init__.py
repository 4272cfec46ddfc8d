"""The operators' specs, a module for each family."""
