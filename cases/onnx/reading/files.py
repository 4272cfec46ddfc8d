"""A model's file, and the files of weights beside it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnx.inliner
import onnx.version_converter
from onnx import external_data_helper

from cases.errors import SuiteError

MAX_BYTES = 2**31  # protobuf's own limit: larger models keep their weights in other files
OLDEST_OPSET = 11


def load_model(path: Path, content: bytes | None = None) -> onnx.ModelProto:
    """With `content`, the model came without its folder, and so may have no external weights."""
    try:
        if content is None and path.stat().st_size > MAX_BYTES:
            raise SuiteError(f"not an ONNX model: one has at most {MAX_BYTES:,} bytes", str(path))
        data = path.read_bytes() if content is None else content
    except OSError as error:
        raise SuiteError(f"cannot be read: {error.strerror}", str(path)) from None
    try:
        model = onnx.load_model_from_string(data)
    except Exception:  # protobuf's error type depends on its implementation
        model = onnx.ModelProto()
    if not (model.graph.output and model.opset_import):
        pointer = data.startswith(b"version https://git-lfs")
        damaged = "not an ONNX model, or one cut short: export or download it again"
        raise SuiteError("a Git LFS pointer: run `git lfs pull`" if pointer else damaged, str(path))
    try:
        model = onnx.inliner.inline_local_functions(model) if model.functions else model
        for tensor in filter(external_data_helper.uses_external_data, _tensors(model.graph)):
            if content is not None:
                raise ValueError("its weights are in other files, so it must be read from its folder")
            _load_weights(tensor, path.parent.resolve())
    except (OSError, ValueError, RuntimeError, onnx.checker.ValidationError) as error:
        raise SuiteError(str(error), str(path)) from None
    return model


def in_readable_opset(model: onnx.ModelProto, name: str) -> onnx.ModelProto:
    if (opset := opsets_of(model).get("", OLDEST_OPSET)) >= OLDEST_OPSET:
        return model
    try:
        return onnx.version_converter.convert_version(model, OLDEST_OPSET)
    except Exception as error:  # the converter's exceptions share no base
        why = str(error).strip().rpartition(": ")[2]
        advice = f"export it with {OLDEST_OPSET} or later"
        raise SuiteError(f"ONNX cannot convert it from opset {opset} ({why:.200}): {advice}", name) from None


def opsets_of(model: onnx.ModelProto) -> dict[str, int]:
    return {"" if one.domain == "ai.onnx" else one.domain: one.version for one in model.opset_import}


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for one in node.attribute for graph in ([one.g] if one.HasField("g") else one.graphs)]


def _tensors(graph: onnx.GraphProto) -> Iterator[Any]:
    yield from graph.initializer
    sparse = list(graph.sparse_initializer)
    for node in graph.node:
        for attribute in node.attribute:
            yield from (attribute.t, *attribute.tensors)
            sparse += (attribute.sparse_tensor, *attribute.sparse_tensors)
        for inner in subgraphs(node):
            yield from _tensors(inner)
    for one in sparse:
        yield from (one.values, one.indices)


def _load_weights(tensor: onnx.TensorProto, folder: Path) -> None:
    location = external_data_helper.ExternalDataInfo(tensor).location
    file = (folder / location).resolve()
    where = f"the weights {tensor.name!r} are in {location!r}"
    if not file.is_relative_to(folder):
        raise ValueError(f"{where}, outside the model's folder: put the file itself, not a link, beside it")
    if not file.is_file():
        raise ValueError(f"{where}, which is missing: copy that file along with the model")
    try:
        external_data_helper.load_external_data_for_tensor(tensor, str(folder))
    except ValueError as error:
        raise ValueError(f"{where}, which is damaged or cut short: {error}") from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
