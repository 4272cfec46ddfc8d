"""Small rigs that put arrays through a few instructions."""

import numpy as np

import npu
from npu.dtypes import BY_NUMPY


def launch(kernel, inputs, outputs, cores=1, how="launch", chip=None):
    """Run a kernel on uploaded arrays and `(dtype, shape)` outputs. Gives the outputs and the report."""
    with npu.Device(chip) as device:
        sources = [device.upload(x) for x in inputs]
        results = [device.empty(dtype, int(np.prod(shape))) for dtype, shape in outputs]
        kernels = kernel if isinstance(kernel, tuple) else (kernel,)
        getattr(device, how)(*kernels, cores, *sources, *results)
        arrays = [
            device.download(tensor, int(np.prod(shape))).reshape(shape)
            for tensor, (_, shape) in zip(results, outputs, strict=True)
        ]
    return arrays, device.report()


def in_ub(body, inputs, *outputs):
    """Call `body(*results, *sources)` on local copies of 1-d or 2-d arrays, whose rows are padded."""
    inputs = [np.ascontiguousarray(x) for x in inputs]
    layouts = [(BY_NUMPY[x.dtype], x.shape) for x in inputs] + list(outputs)
    sizes = [(dtype, *(1, *shape)[-2:]) for dtype, shape in layouts]

    def kernel(*tensors):
        tiles = [npu.local(dtype, rows * dtype.align(width)) for dtype, rows, width in sizes]
        places = list(zip(tiles, tensors, sizes, strict=True))
        for tile, tensor, (_, rows, width) in places[: len(inputs)]:
            npu.data_copy_pad(tile, tensor, width, rows)
        npu.pipe_barrier()
        body(*tiles[len(inputs) :], *tiles[: len(inputs)])
        npu.pipe_barrier()
        for tile, tensor, (_, rows, width) in places[len(inputs) :]:
            npu.data_copy_pad(tensor, tile, width, rows)

    arrays, _ = launch(kernel, inputs, outputs)
    return arrays[0] if len(arrays) == 1 else arrays


def run_to_the_end(kernel, *arrays, cores=1):
    """Run a kernel to its end on writable copies of arrays. Gives its hazards' kinds, and the arrays."""
    with npu.Device(keep_going=True) as device:
        tensors = [device.initialised(x) for x in arrays]
        device.launch(kernel, cores, *tensors)
        results = [device.download(tensor, x.size) for tensor, x in zip(tensors, arrays, strict=True)]
    return [hazard["kind"] for hazard in device.report()["hazards"]], results
