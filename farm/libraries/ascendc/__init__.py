"""Finds Ascend C operator projects in a tree, and the files and options that each is built from."""
