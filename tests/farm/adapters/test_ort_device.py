"""The CPU's provider and memory stand in for the card's."""

import numpy as np
import pytest

from cases.onnx import model_for
from farm.errors import UsageError
from farm.libraries.naming import snapshot_of
from farm.settings import Settings

onnxruntime = pytest.importorskip("onnxruntime")
from farm.adapters import ort, ort_device  # noqa: E402


@pytest.fixture
def asked(monkeypatch):
    """The providers that sessions were asked for. Each gets the CPU's instead."""
    real, providers = onnxruntime.InferenceSession, []

    def session(model, options, wanted, **more):
        assert options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1"
        providers.extend(wanted)
        return real(model, None, ["CPUExecutionProvider"], **more)

    for kind, (provider, _) in dict(ort_device.DEVICES).items():
        monkeypatch.setitem(ort_device.DEVICES, kind, (provider, "cpu"))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [p for p, _ in ort.DEVICES.values()])
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    yield providers
    ort.configure({})
    ort._cached_session.cache_clear()


def relu(shape):
    loaded = ort.load_onnx(model_for("relu", [("float32", shape)], {}).content)
    return lambda inputs: loaded({"x0": inputs[0]})


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"device": "cuda:1"}, {"device_id": 1, "use_tf32": 0}),
        ({"device": "cuda", "precision": "tf32"}, {"use_tf32": 1}),
        (
            {"device": "npu"},
            {"precision_mode": "must_keep_origin_dtype", "op_select_impl_mode": "high_precision"},
        ),
        ({"device": "npu", "precision": "float16"}, {"precision_mode": "force_fp16"}),
    ],
)
def test_reduced_precision_is_off_unless_it_is_declared(asked, options, wanted):
    ort.configure(options)
    relu((2,))
    assert asked[0][1].items() >= wanted.items()


@pytest.mark.parametrize("x", [np.array(-2), np.zeros((0, 3)), np.arange(-6, 6).reshape(3, 4).T])
def test_a_call_through_bound_memory_gives_its_outputs_and_its_own_time(asked, x):
    ort.configure({"device": "npu"})
    x = x.astype(np.float32)
    np.testing.assert_array_equal(relu(x.shape)([x])[0], np.maximum(x, 0), strict=True)
    assert "wall_us" in ort.last_report()


def test_an_input_that_is_changed_on_the_device_is_seen(asked, monkeypatch):
    ort.configure({"device": "cuda"})
    monkeypatch.setattr(onnxruntime.OrtValue, "numpy", lambda _: np.full(2, 7, np.float32))
    x = np.ones(2, np.float32)
    relu((2,))([x])
    assert x.tolist() == [7, 7]


def test_a_call_that_would_run_on_the_cpu_is_unsupported(monkeypatch):
    # This provider is in the plain build, and takes no ordinary node.
    monkeypatch.setattr(ort_device.Device, "provider", lambda _: "AzureExecutionProvider")
    monkeypatch.setattr(ort, "_device", ort_device.Device("npu", 0, None))
    with pytest.raises(NotImplementedError, match="would run on the CPU"):
        relu((2,))


@pytest.mark.parametrize("build", ["onnxruntime-gpu", "onnxruntime-cann"])
def test_an_installed_device_build_is_found(home, tmp_path, monkeypatch, build):
    with pytest.raises(UsageError):
        snapshot_of(build, Settings())
    about = tmp_path / "site" / f"{build.replace('-', '_')}-9.9.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text(f"Name: {build}\nVersion: 9.9\n")
    monkeypatch.syspath_prepend(about.parent)
    for name in ("onnxruntime", build):
        snapshot = snapshot_of(name, Settings())
        assert (snapshot.library, snapshot.number, build in snapshot.installed) == (
            "onnxruntime",
            "9.9",
            True,
        )
