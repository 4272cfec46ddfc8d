"""Ascend C operator projects as a library: finding their files, and binding their operators to ours."""
