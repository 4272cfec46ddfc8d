"""Kernels on the cube: products and convolutions, each with an epilogue."""

from opsnn.cube.convolution import convolve
from opsnn.cube.epilogue import Epilogue
from opsnn.cube.fed_product import multiply_fed
from opsnn.cube.product import multiply

__all__ = ["Epilogue", "convolve", "multiply", "multiply_fed"]
