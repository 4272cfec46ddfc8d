"""Which files a snapshot of operator projects holds. Nothing is compiled here."""

import json

import pytest

from ascendc.project import manifest
from farm.errors import UsageError
from farm.libraries.naming import snapshot_of
from farm.settings import load_settings

TILING = "IMPL_OP_OPTILING({0}).Tiling(Tile);\n"
KERNEL = 'extern "C" __global__ __aicore__ void {0}(GM_ADDR x) {{}}\n'
REPOSITORY = {
    "ops/relu/op_host/relu_def.cpp": '#include "register/op_def_registry.h"\nOP_ADD(Relu);\n',
    "ops/relu/op_host/relu_tiling.cpp": '#include "tools/sizes.h"\n// #include "unused.h"\n'
    + TILING.format("Relu"),
    "ops/relu/op_host/arch35/relu_tiling.cpp": "for another chip",
    "ops/relu/op_host/op_api/aclnn_relu.cpp": "above the kernel",
    "ops/relu/op_kernel/relu.cpp": '#include "../shared/tiles.h"\n' + KERNEL.format("relu"),
    "ops/relu/tests/tools/sizes.h": "a mock",
    "ops/shared/op_kernel/tiles.h": "",
    "ops/shared/op_host/tiles.h": "the other side's",
    "common/inc/tools/sizes.h": "",
    "common/src/tools/sizes.cpp": "",
    "common/inc/unused.h": "",
    "common/inc/register/op_def_registry.h": "a copy of the toolkit's",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def operators_in(snapshot):
    return json.loads(snapshot.files[manifest.FILENAME])["operators"]


@pytest.fixture
def snapshot(home, repository):
    write(repository.folder, REPOSITORY)
    repository()
    return lambda name="ops/relu": snapshot_of(str(repository.folder / name), load_settings())


def test_a_snapshot_holds_what_the_operator_includes_and_no_more(snapshot):
    assert set(snapshot().files) == {
        manifest.FILENAME,
        "ops/relu/op_host/relu_def.cpp",
        "ops/relu/op_host/relu_tiling.cpp",
        "ops/relu/op_kernel/relu.cpp",
        "ops/shared/op_kernel/tiles.h",
        "common/inc/tools/sizes.h",
        "common/src/tools/sizes.cpp",
    }


def test_only_a_change_to_those_files_makes_a_new_version(snapshot, repository):
    first = snapshot("ops/relu@HEAD").digest
    write(repository.folder, {"common/inc/unused.h": "changed"})
    assert snapshot().digest == first
    write(repository.folder, {"common/inc/tools/sizes.h": "changed"})
    assert snapshot().digest != first


@pytest.mark.parametrize(
    ("name", "text", "auto_sync"),
    [
        (
            "op_host/CMakeLists.txt",
            "add_ops_compile_options(OP_NAME Relu OPTIONS --cce-auto-sync=off)",
            False,
        ),
        ("op_kernel/CMakeLists.txt", "add_ops_compile_options(ALL OPTIONS --cce-auto-sync=off)", False),
        ("op_host/CMakeLists.txt", "add_ops_compile_options(OP_NAME Gelu OPTIONS --cce-auto-sync=off)", True),
        ("op_host/CMakeLists.txt", "# add_ops_compile_options(ALL OPTIONS --cce-auto-sync=off)", True),
        ("op_kernel/CMakeLists.txt", "add_kernel_sources(COMPUTE_UNITS ascend910b AUTO_SYNC false)", False),
        ("op_kernel/CMakeLists.txt", "add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false)", True),
        (
            "../../scripts/ascendc_config.json",
            '[{"name": "Relu", "auto_sync": {"ascend910b": false}}]',
            False,
        ),
        (
            "../ascendc_config.json",
            '[{"name": "Relu", "compute_units": ["ascend950"], "auto_sync": false}]',
            True,
        ),
        ("farm.toml", "[ascendc]\nauto_sync = false", False),
    ],
)
def test_auto_sync_follows_the_project(snapshot, repository, name, text, auto_sync):
    write(repository.folder / "ops/relu", {name: text})
    assert operators_in(snapshot())["Relu"]["auto_sync"] is auto_sync


def test_operators_that_share_a_project_get_their_own_sources(snapshot, repository):
    for name, function in (("AddCustom", "add_custom"), ("MulCustom", "mul_custom")):
        host = f"OP_ADD({name});\n{TILING.format(name)}"
        files = {f"op_host/{function}.cpp": host, f"op_kernel/{function}.cpp": KERNEL.format(function)}
        write(repository.folder / "generated", files)
    operator = operators_in(snapshot("generated"))["MulCustom"]
    assert (operator["host"], operator["kernels"]) == (
        ["op_host/mul_custom.cpp"],
        ["op_kernel/mul_custom.cpp"],
    )


def test_a_family_may_keep_its_tiling_with_its_shared_kernel_code(snapshot, repository):
    (repository.folder / "ops/relu/op_host/relu_tiling.cpp").unlink()
    write(repository.folder, {"ops/shared/op_host/all.cpp": TILING.format("Relu")})
    assert "shared/op_host/all.cpp" in operators_in(snapshot())["Relu"]["host"]


def test_host_code_gets_the_macros_that_it_needs_from_cmake(snapshot, repository):
    definitions = 'target_compile_definitions(tiling PRIVATE MODULE="tiling" UNUSED=1 TESTED=1)'
    write(repository.folder, {"cmake/targets.cmake": definitions})
    write(repository.folder, {"common/inc/tools/sizes.h": "#ifdef TESTED\nlog(MODULE);\n#endif\n"})
    assert operators_in(snapshot())["Relu"]["host_defines"] == ['MODULE="tiling"']


def test_two_operators_of_one_name_are_both_kept(snapshot, repository):
    write(repository.folder, {name.replace("ops/relu", "ops/new"): text for name, text in REPOSITORY.items()})
    assert set(operators_in(snapshot("ops"))) == {"new/Relu", "relu/Relu"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[ascendc]\ninclude = ["nowhere"]', "no folder nowhere"),
        ('[ascendc.operators.Rleu]\nop = "relu"', "Relu"),
        ('[ascendc.operators.Relu]\nwhen = "x.__class__"', "farm.toml:2.*a tensor has no __class__"),
        ('[ascendc.operators.Relu]\nwhen = "9 ** 9 ** 9"', "may only compare"),
    ],
)
def test_a_bad_setting_is_named(snapshot, repository, text, message):
    write(repository.folder, {"ops/relu/farm.toml": text})
    with pytest.raises(UsageError, match=message):
        snapshot()
