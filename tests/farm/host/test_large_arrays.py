from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from farm.host import wire
from farm.host.calls import HostCall

COUNT = wire.LARGE_BYTES // 2 + 6


def numbers():
    return (np.arange(COUNT, dtype=np.uint32) % 251).astype(np.uint16)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x,
        lambda x: x.view(ml_dtypes.bfloat16),
        lambda x: x[3::2],
        lambda x: x.reshape(2, -1).T,
        lambda x: x.reshape(2, -1).copy("F"),
    ],
)
def test_a_shared_input_arrives_writable_with_its_strides(host_of, view):
    host = host_of("""
def run(op, inputs, attrs):
    [x], absent = inputs
    assert x.flags.writeable and absent is None
    return [x, np.array(x.strides)]
""")
    sent = view(numbers())
    call = HostCall("relu", [], {}, wire.share_large([[sent], None]))
    assert call.request({}, as_onnx=False)[1].size == 0
    [reply] = host.run([call])
    assert reply.outputs[0].dtype == sent.dtype
    assert reply.outputs[0].tobytes() == sent.tobytes()
    assert tuple(reply.outputs[1]) == sent.strides
    assert not reply.changed_inputs


def test_writes_in_and_beside_a_shared_input_are_counted_and_reach_nobody_else(host_of):
    host = host_of("""
def run(op, inputs, attrs):
    [x] = inputs
    first = x[:1].copy()
    x[0] = x[-1] = 999
    np.lib.stride_tricks.as_strided(x, (x.size + 1,), (2,))[-1] = 999
    return [first]
""")
    inputs = wire.share_large([numbers()])
    for reply in host.run([HostCall("relu", [], {}, inputs)] * 2):
        assert (reply.changed_inputs, reply.outputs[0][0]) == ({0: 3}, 0)
    assert inputs[0][0] == 0


def test_a_shared_input_may_be_overwritten_in_place(host_of):
    host = host_of("""
def run(op, inputs, attrs):
    raise AssertionError

def run_into(op, inputs, attrs, outputs):
    outputs[0] += 1
""")
    [reply] = host.run([HostCall("relu", [], {}, wire.share_large([numbers()]), into=[0])])
    assert np.array_equal(reply.outputs[0], numbers() + 1)
    assert not reply.changed_inputs and not reply.overrun_outputs


def test_the_file_goes_with_its_array():
    inputs = wire.share_large([numbers()])
    path = wire.Body().add_argument(inputs[0])["file"]
    assert Path(path).exists()
    inputs.clear()
    assert not Path(path).exists()
