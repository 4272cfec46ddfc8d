"""A reader's folder, with what the manual takes for granted: a repository, files, and earlier runs."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnx.parser

from farm.libraries.naming import snapshot_of
from farm.mutation import demo
from farm.mutation.mutants import seeded
from farm.runs import planning
from farm.runs.request import Selection
from farm.settings import Settings
from farm.store import runs, versions
from farm.store.database import Store
from tests.docs.pages import CHECKOUT, PAGES

FIRST_RUN = 11
MODEL = """
<ir_version: 10, opset_import: ["": 20]>
net (float[batch, 4] x) => (float[batch, 4] y) <float[4] bias = {1, 2, 3, 4}> {
    shifted = Add(x, bias)
    y = Relu(shifted)
}
"""
FILES = {
    "my-suite.yaml": "generate:\n  - {ops: [softmax], dtypes: [float16], cases: 20}\n",
    "ops-nn/relu.csv": "testcase_name,op_name,input_shapes,input_dtypes,output_shapes,output_dtypes\n"
    'small,relu,"((2, 3),)","(\'float16\',)","((2, 3),)","(\'float16\',)"\n',
}


@dataclass
class Workspace:
    folder: Path
    finding: str = ""

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def start(self, line, **options):
        """Any finding's id in the line stands for this workspace's."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NPU_FARM_")}
        environment = inherited | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "NPU_FARM_HOME": str(self.settings.home),
            "BASE": "main",
            "GITHUB_STEP_SUMMARY": "summary.md",
        }
        line = re.sub(r"\b[a-z_]+-[0-9a-f]{6}\b", self.finding, line)
        options["env"] = environment | options.get("env", {})
        return subprocess.Popen(["bash", "-c", line], cwd=self.folder, stdin=subprocess.DEVNULL, **options)

    def shell(self, line):
        with self.start(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                printed = process.communicate(timeout=600)
            finally:
                process.kill()
        return subprocess.CompletedProcess(line, process.returncode, *printed)

    @property
    def settings(self):
        return Settings(home=self.folder / ".home", database_url=None)

    def copy(self, folder):
        return Workspace(shutil.copytree(self.folder, folder), self.finding)


def prepared(folder):
    """v1.0 is sound, main has a fault in softmax, and the working tree has fixed it."""
    workspace = Workspace(folder)
    sound = snapshot_of("opsnn", workspace.settings)
    _add_files(workspace)
    commit = "git add opsnn my_adapter.py && git -c user.name=t -c user.email=t@example.org commit -m change"
    for files, then in [
        (sound.files, f"git init -b main && {commit} && git tag v1.0"),
        (seeded(sound.files, *demo.TAIL), commit),
        (sound.files, "true"),
    ]:
        for name, content in files.items():
            workspace.write(name, content)
        workspace.shell(then).check_returncode()

    store = Store.open(workspace.settings)
    for _ in range(1, FIRST_RUN):
        filler = planning.submit(store, Selection(ops=["relu"], cases=1), versions.register(store, sound))
        runs.cancel(store, filler.id)
    store.engine.dispose()
    workspace.shell("farm run my-suite.yaml --jobs 1 --lib .@v1.0").check_returncode()
    report = json.loads(workspace.shell("farm run my-suite.yaml --jobs 1 --lib .@main --json").stdout)
    workspace.finding = report["findings"][0]["id"]
    return workspace


def _add_files(workspace):
    shutil.copytree(CHECKOUT / "examples", workspace.folder / "examples")
    for name in ("bert.onnx", "resnet.onnx", "model.onnx"):
        onnx.save(onnx.parser.parse_model(MODEL), workspace.folder / name)
    shown = (block for name in ("libraries.md", "profiling.md") for block in PAGES[name].blocks)
    for name, text in (FILES | {block.filename: block.text for block in shown if block.filename}).items():
        workspace.write(name, text)
