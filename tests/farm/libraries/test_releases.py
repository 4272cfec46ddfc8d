"""Adapters that are paired with releases, from a package index of the test's own."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

from farm.errors import UsageError
from farm.libraries import environments
from farm.libraries.naming import snapshot_of
from farm.libraries.package_index import uv_environment
from farm.libraries.releases import at_release
from farm.settings import Settings


def publish(index, name, number, files, requires=()):
    (folder := index / name.replace("_", "-")).mkdir(parents=True, exist_ok=True)
    info, needs = f"{name}-{number}.dist-info", "".join(f"Requires-Dist: {one}\n" for one in requires)
    with zipfile.ZipFile(folder / f"{name}-{number}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {number}\n{needs}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    links = "".join(f'<a href="{path.name}">{path.name}</a>' for path in folder.glob("*.whl"))
    (folder / "index.html").write_text(links)


@pytest.fixture
def mirror(home, tmp_path, monkeypatch):
    """Only pip is told of it. Its numpy leads to the real one."""
    index = tmp_path / "index"
    publish(index, "numpy", "2.0", {"real.pth": str(Path(np.__file__).parents[1])})
    publish(index, "ml_dtypes", "0.5", {})
    publish(index, "for_arm", "1.0", {})
    for number, offset in {"1.0": 0, "1.1": 0, "1.2": 1, "1.3": 1}.items():
        files = {"kernels.py": f"OFFSET = {offset}"}
        publish(index, "kernels", number, files, ['for-arm; platform_machine == "armv9"'])
    (tmp_path / "pip.conf").write_text(f"[global]\nindex-url = {index.as_uri()}\n")
    for name in (
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "PIP_FIND_LINKS",
        "UV_INDEX_URL",
        "UV_DEFAULT_INDEX",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    assert uv_environment()["UV_INDEX_URL"] == index.as_uri()


def test_an_adapter_is_compared_replayed_and_bisected_over_releases(farm, adapter, suite, mirror):
    adapter("y = y + kernels.OFFSET", extra="import kernels")
    new, old = (Path(f"lib.py kernels=={number}") for number in ("1.3", "1.0"))
    ran = farm("run --json", suite(3), "--lib", new, "--baseline", old)
    name = ran.finding["id"]
    assert [ran.json[side]["version"] for side in ("library", "baseline")] == ["1.3", "1.0"]
    assert (farm("repro", name).status, farm("repro", name, "--lib", old).status) == (1, 0)
    found = farm("bisect --json", name, "--versions 1.0,kernels==1.1,1.2,1.2.5,1.3").json
    assert (found["first_bad"], found["last_good"]) == ("1.2", "kernels==1.1")


def test_pins_cover_other_platforms_and_typed_ones_replace_a_projects(adapter, tmp_path, mirror):
    adapter(name="project/adapter.py")
    (tmp_path / "project/farm.toml").write_text('requires = ["kernels==1.0"]')
    assert "for-arm==1.0 ; platform_machine == 'armv9'" in snapshot_of("project", Settings()).requirements
    assert "kernels==1.2" in snapshot_of("project kernels == 1.2", Settings()).requirements


def test_pips_variables_win_over_its_files_and_uvs_own_over_both(mirror, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "file:///second")
    assert uv_environment()["UV_INDEX_URL"] == "file:///second"
    monkeypatch.setenv("UV_DEFAULT_INDEX", "file:///third")
    assert "UV_INDEX_URL" not in uv_environment()


def test_a_release_keeps_its_extras_and_takes_its_companions_along():
    requested = list(map(Requirement, ["jax[cpu]==0.9", "jaxlib==0.9", "numpy<3"]))
    assert list(map(str, at_release(requested, "0.8"))) == ["jax[cpu]==0.8", "jaxlib==0.8", "numpy<3"]


@pytest.fixture
def nothing_installed(monkeypatch):
    monkeypatch.setattr(environments, "_uv", lambda *_, **__: pytest.fail("a package was looked up"))


@pytest.mark.parametrize(
    "text", ["missing.py kernels==1.0", "lib kernels==1.0", "lib.py==1.0", "kernels==1.0 lib.py", "kernels"]
)
def test_a_files_name_is_never_looked_up_as_a_package(home, adapter, nothing_installed, text):
    adapter()
    with pytest.raises(UsageError):
        snapshot_of(text, Settings())


def test_bisecting_takes_numbers_for_labels_and_never_installs_the_librarys_name(
    farm, adapter, suite, nothing_installed
):
    for label, fault in (("1.0", ""), ("2.0", "y += 1")):
        ran = farm("run --json --name numpy --label", label, suite(3), "--lib", adapter(fault))
    assert farm("bisect --json --versions 1.0,2.0", ran.finding["id"]).json["first_bad"] == "2.0"
    assert farm("bisect --versions 1.0,1.5,2.0", ran.finding["id"]).status == 2
