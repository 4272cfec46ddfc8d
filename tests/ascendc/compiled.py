"""The test kernels, each file compiled once, and ways to run them."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import npu
from ascendc.kernel_build import build_kernel
from ascendc.launching import KernelLibrary
from ascendc.toolchain import find_compiler
from npu.dtypes import BY_NUMPY

KERNELS = Path(__file__).with_name("kernels")
_built = tempfile.TemporaryDirectory()


@cache
def library(name, compiler="g++"):
    output = Path(_built.name, f"{name}-{compiler}.so")
    build_kernel(find_compiler(compiler), KERNELS / f"{name}.cpp", output)
    return KernelLibrary(output, KERNELS)


def marked(file, *names):
    """The lines that end in one of these comments."""
    lines = enumerate((KERNELS / f"{file}.cpp").read_text().splitlines(), 1)
    return {f"{file}.cpp:{number}" for number, line in lines if line.rpartition("// ")[2] in names}


def on_tiles(file, entry, inputs, like, auto_sync=True):
    """What a TILE_KERNEL gives, with the dtype and the size of `like`."""
    with npu.Device() as device:
        output = device.empty(BY_NUMPY[like.dtype], like.size)
        arguments = [output, like.nbytes]
        for array in inputs:
            arguments += [device.upload(np.ascontiguousarray(array)), array.nbytes]
        library(file).launch(device, entry, 1, arguments + [None, 0] * (3 - len(inputs)), auto_sync=auto_sync)
        return device.download(output, like.size).reshape(like.shape)


def zero_outside(values, kept):
    return np.where(kept, values, 0).astype(values.dtype)
