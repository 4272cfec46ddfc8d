"""A package, so that its servers stop when its tests have ended."""
