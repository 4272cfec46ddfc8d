"""The libraries that need no adapter of the user's."""

import re
from importlib import metadata
from itertools import islice

from farm.errors import LoadError, UsageError
from farm.libraries import environments
from farm.libraries.dependencies import fingerprint_module
from farm.libraries.snapshot import Snapshot

OPSNN = "opsnn"
# What a host imports for a folder of Ascend C operator projects.
ASCENDC_ADAPTER = "ascendc.adapter"
ARRAY_API = "array-api:"
# What follows a colon is passed to the adapter's `use`.
BUILT_IN_ADAPTERS = {
    "onnxruntime": "farm.adapters.ort",
    "torch": "farm.adapters.pytorch",
    "torch:compile": "farm.adapters.torch_compile",
}
# Builds for a device. Each installs the module of the plain package, in its place.
DEVICE_BUILDS = {"onnxruntime": ("onnxruntime-gpu", "onnxruntime-cann")}


def built_in_module(name: str) -> str | None:
    """What a host imports for a name such as `torch` or `array-api:jax.numpy`."""
    if not name.startswith(ARRAY_API):
        return BUILT_IN_ADAPTERS.get(name)
    if not re.fullmatch(r"[^\W\d]\w*(\.\w+)*", module := name.removeprefix(ARRAY_API)):
        raise UsageError(f"{name!r} names no module: write it as in {ARRAY_API}jax.numpy")
    return f"farm.adapters.array_api:{module}"


def plain_package_of(name: str) -> str | None:
    """`onnxruntime` for `onnxruntime-gpu`, if that build is installed."""
    plain = next((plain for plain, builds in DEVICE_BUILDS.items() if name in builds), None)
    return plain if plain and any(metadata.distributions(name=name)) else None


def library_name(name: str) -> str:
    return name.removeprefix(ARRAY_API)


def distribution_of(name: str) -> str | None:
    """The package that a built-in adapter is for. A module's name does not tell which package has it."""
    return name.partition(":")[0] if name in BUILT_IN_ADAPTERS else None


def module_for(distribution: str) -> str:
    """onnxruntime-gpu and its kin use the built-in adapter; any other package is an adapter itself."""
    family = "onnxruntime" if distribution.startswith("onnxruntime") else distribution
    return BUILT_IN_ADAPTERS.get(family, distribution.replace("-", "_"))


def installed_snapshot(name: str, module: str) -> Snapshot:
    """The library as the farm's own environment has it."""
    library = library_name(name)
    if (package := distribution_of(name)) is None:
        if (found := fingerprint_module(library.partition(".")[0])) is None:
            advice = f'Install it, or name a release of it: --lib "{name} PACKAGE==VERSION"'
            raise LoadError(f"{library} is not installed. {advice}")
        return Snapshot(library, found.release, module, imports=(found,), number=found.release, origin=name)
    present = {
        one: distribution
        for one in (*DEVICE_BUILDS.get(package, ()), package)
        for distribution in islice(metadata.distributions(name=one), 1)
    }
    if not present:
        advice = f"Install it, or name a version to install it separately: --lib {package}==VERSION"
        raise LoadError(f"{package} is not installed. {advice}")
    installed = {one: environments.installed_digest(distribution) for one, distribution in present.items()}
    number = next(iter(present.values())).version
    return Snapshot(library, number, module, installed=installed, imports=(), number=number, origin=name)
