"""The mapping between our operators and ONNX's."""

from cases.onnx.export import model_for

__all__ = ["model_for"]
