"""Reads an ONNX model as a graph of our operators."""

from cases.onnx.reading.equivalents import recomposed
from cases.onnx.reading.files import load_model
from cases.onnx.reading.importer import import_model

__all__ = ["import_model", "load_model", "recomposed"]
