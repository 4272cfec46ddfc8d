"""Goldens: users' own references, as plain numpy or PyTorch functions, and the files that hold them."""
