"""Compiles a project's host code and kernels, each at most once on a machine."""
