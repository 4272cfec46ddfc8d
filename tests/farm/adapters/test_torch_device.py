"""The CPU stands in for the card, with copies of its own and a made-up torch_npu."""

import os
import sys
import warnings
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from farm.host import wire
from farm.host.lending import Loan

torch = pytest.importorskip("torch")
from farm.adapters import pytorch  # noqa: E402

pytestmark = pytest.mark.xdist_group("torch")

WARNING = (
    "The operator '{}' is not currently supported on the NPU backend and will fall back to run on the CPU."
)


@pytest.fixture
def npu(monkeypatch):
    events = []
    backend = SimpleNamespace(
        conv=SimpleNamespace(allow_hf32=True),
        matmul=SimpleNamespace(allow_hf32=False),
        synchronize=lambda: events.append("synchronize"),
        events=events,
    )
    monkeypatch.setitem(sys.modules, "torch_npu", SimpleNamespace())
    monkeypatch.setattr(torch, "npu", backend, raising=False)
    monkeypatch.setattr(torch, "empty", lambda size, device: torch.zeros(size))
    pytorch.configure({"device": "npu:0"})
    yield backend
    pytorch.configure({})


@pytest.fixture
def run(npu, monkeypatch):
    """Runs a function of tensors on inputs that are lent as a host lends them."""

    def run(function, *arrays):
        body = wire.Body()
        headers = [body.add_argument(array) for array in arrays]
        loan = Loan(headers, memoryview(b"".join(body.parts)))
        monkeypatch.setattr(pytorch, "function_for", lambda _: function)
        return pytorch.run("op", loan.inputs, {}), min(dict(loan.changed_inputs()), default=None)

    return run


def test_reduced_precision_is_off_unless_it_is_declared(npu, monkeypatch):
    assert not (npu.conv.allow_hf32 or npu.matmul.allow_hf32)
    pytorch.configure({"device": "npu", "precision": "hf32"})
    assert npu.conv.allow_hf32 and npu.matmul.allow_hf32
    cuda = SimpleNamespace(cuda=SimpleNamespace(matmul=SimpleNamespace()), cudnn=SimpleNamespace())
    monkeypatch.setattr(torch, "backends", cuda)
    monkeypatch.setattr(torch, "cuda", None)
    for precision in (None, "tf32"):
        pytorch.configure({"device": "cuda", "precision": precision})
        assert cuda.cudnn.allow_tf32 == cuda.cuda.matmul.allow_tf32 == bool(precision)
        assert not cuda.cuda.matmul.allow_fp16_reduced_precision_reduction


BASE = np.arange(60).astype(ml_dtypes.bfloat16).reshape(6, 10)
VIEWS = {
    "sliced": (BASE[1::2, 3:9:2], (20, 2), 13),
    "transposed": (BASE.T, (1, 10), 0),
    "broadcast": (np.broadcast_to(BASE[2], (4, 10)), (0, 1), 20),
    "0-d": (np.array(3.0), (), 0),
}


@pytest.mark.parametrize("name", VIEWS)
def test_strides_and_offset_reach_the_device(run, name):
    view, strides, offset = VIEWS[name]

    def function(x):
        assert (x.stride(), x.storage_offset()) == (strides, offset)
        return x.clone()

    [output], changed = run(function, view)
    np.testing.assert_array_equal(output, view, strict=True)
    assert changed is None


def test_lists_absent_and_empty_inputs_reach_the_device(run):
    [output], _ = run(lambda parts, absent: torch.cat(parts), [np.ones((0, 2)), np.ones((1, 2))], None)
    assert output.tolist() == [[1, 1]]


def test_an_input_that_is_changed_on_the_device_is_seen(run):
    assert run(lambda x, y: y.add_(1), np.ones(3), np.ones(8)[::2])[1] == 1


def test_only_the_call_is_timed(run, npu, monkeypatch):
    for method in ("to", "cpu"):
        real = getattr(torch.Tensor, method)

        def transfer(*arguments, real=real, **options):
            npu.events.append("transfer")
            return real(*arguments, **options)

        monkeypatch.setattr(torch.Tensor, method, transfer)
    monkeypatch.setattr("farm.adapters.torch_device.perf_counter_ns", lambda: 1000 * len(npu.events))
    run(lambda x: npu.events.append("call") or x, np.ones(3))
    assert npu.events[:5] == ["transfer", "synchronize", "call", "synchronize", "transfer"]
    assert pytorch.last_report() == {"wall_us": 2}


def test_a_dtype_that_the_device_replaces_is_unsupported(run, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda self, *_, **__: self.float())
    with pytest.raises(NotImplementedError, match="no float64"):
        run(torch.relu, np.ones(3))


@pytest.mark.parametrize("way", ["printed", "warned"])
def test_every_call_that_falls_back_is_unsupported_though_only_the_first_warns(run, way):
    unsaid = [WARNING.format(f"stand_in::{way}")]

    def fall_back(x):
        if unsaid and way == "printed":
            os.write(2, unsaid.pop().encode())
        elif unsaid:
            warnings.warn(unsaid.pop(), stacklevel=1)
        return x.clone()

    library = torch.library.Library("stand_in", "FRAGMENT")
    library.define(f"{way}(Tensor x) -> Tensor")
    library.impl(way, fall_back, "CompositeExplicitAutograd")
    for _ in range(2):
        with pytest.raises(NotImplementedError, match=f"lacks stand_in::{way}"):
            run(getattr(torch.ops.stand_in, way), np.ones(3))
    assert run(torch.relu, np.ones(1))[0] == [1]
