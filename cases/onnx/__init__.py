"""The mapping between our operators and ONNX's."""

from cases.onnx.export import model_for, model_of_graph

__all__ = ["model_for", "model_of_graph"]
