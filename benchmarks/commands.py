"""Every command on a usual input and on ten times as much. Start-up is included in both."""

import json
import os
import random
import subprocess
from contextlib import contextmanager

import numpy as np
import onnx

from benchmarks.made_up_history import fill
from benchmarks.measuring import CORE, Measure, cpu_seconds, farm, farm_command, store_in, timed
from farm.settings import Settings
from farm.store.database import Store
from tests.services import Redis, free_port, running, wait_for

LARGER, MOST_GROWTH = 10, 12
LIBRARY = """
import numpy as np
def run(op, inputs, attrs):
    y = np.array(np.maximum(inputs[0], 0))
    if {is_faulty} and y.size % 16:
        y.flat[-1] = 7
    return [y]
# commit {number}
"""


class Scene:
    """A store of its own and inputs of one scale. `spent` gets the seconds of each command."""

    def __init__(self, bench, scale, broker):
        self.bench, self.scale, self.folder = bench, scale, bench.new_folder()
        self.settings = {"NPU_FARM_BROKER_URL": broker.url}
        self.rng = random.Random(bench.seed)
        self.spent = {}

    def untimed(self, *arguments):
        return farm(self.folder / "home", *arguments, **self.settings)

    def farm(self, *arguments, note=""):
        spent = self.untimed(*arguments)
        self.spent[f"farm {arguments[0]}{note}"] = self.bench.waited(spent)
        return spent.stdout

    def generated(self, ops, cases):
        return "--op", ops, "--cases", cases * self.scale, "--max-elements", 4096, "--seed", self.bench.seed

    def suite(self, name, sizes):
        listed = [{"op": "gelu", "inputs": [{"dtype": "float16", "shape": [size]}]} for size in sizes]
        path = self.folder / name
        path.write_text(json.dumps({"cases": listed}))  # which is YAML too
        return path

    def sizes(self, count, about):
        return [self.rng.randrange(about, about + about // 20) for _ in range(count)]


def running_cases(scene):
    scene.farm("run", *scene.generated(CORE, 50), "--jobs", 1, note=" on more cases")
    large = scene.suite("large.json", scene.sizes(4, 500_000 * scene.scale))
    scene.farm("run", large, "--jobs", 1, note=" on larger tensors")
    scene.farm("check", scene.suite("long.yaml", scene.sizes(1000 * scene.scale, 1000)))
    scene.farm("profile", *scene.generated(CORE, 10))
    scene.farm("tune", scene.suite("shapes.json", scene.sizes(4 * scene.scale, 100_000)))
    faults = "--mutants", 2 * scene.scale, "--live-cases", 50, "--jobs", 1
    scene.farm("mutate", "--op", "sum", "--cases", 50, "--max-elements", 4096, *faults)


def repository(scene):
    """A library's history, which has a fault from a random commit on."""
    tree, count = scene.folder / "tree", 5 * scene.scale
    (tree / "opsnn").mkdir(parents=True)
    git = "git", "-C", tree, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"
    timed([*git, "init", "--initial-branch=main"])
    first_bad = scene.rng.randrange(1, count)
    for number in range(count):
        source = LIBRARY.format(is_faulty=number >= first_bad, number=number)
        (tree / "opsnn" / "__init__.py").write_text(source)
        timed([*git, "add", "."])
        timed([*git, "commit", "--no-gpg-sign", "--message", number])
    return f"{tree}@main~{count - 1}", f"{tree}@main"


def following_a_fault(scene):
    good, bad = repository(scene)
    cases = *scene.generated("relu", 1000), "--jobs", 1, "--json"
    old = json.loads(scene.farm("run", *cases, "--lib", good, note=" on an adapter"))
    new = json.loads(scene.farm("run", *cases, "--lib", bad, "--baseline", good, note=" with findings"))
    files = [f"--{kind}={scene.folder / kind}" for kind in ("junit", "csv", "html", "markdown")]
    scene.farm("report", new["run"], *files)
    scene.farm("compare", old["run"], new["run"])
    finding = new["findings"][0]["id"]
    scene.farm("verdict")
    scene.farm("findings")
    scene.farm("note", finding, "--owner", "a benchmark")
    scene.farm("repro", finding)
    scene.farm("bisect", finding)
    scene.farm("waive", finding, "--reason", "a benchmark")
    scene.farm("waivers")


def whole_models(scene):
    layers, width, model = 40 * scene.scale, scene.rng.randrange(48, 80), scene.folder / "model.onnx"
    nodes = (
        f"a{i} = MatMul(x{i}, w{i})  b{i} = Add(a{i}, x{i})  x{i + 1} = Tanh(b{i})" for i in range(layers)
    )
    net = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["": 20]>
        net (float[8, {width}] x0) => (float[8, {width}] x{layers}) {{ {" ".join(nodes)} }}"""
    )
    weights = np.random.default_rng(scene.bench.seed).normal(0, 0.01, (layers, width, width)).astype("f")
    net.graph.initializer.extend(onnx.numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights))
    onnx.save(net, model)
    scene.farm("coverage", model)
    scene.farm("locate", model)


@contextmanager
def service(scene, *arguments):
    environment = os.environ | store_in(scene.folder / "home") | scene.settings
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(farm_command(*arguments), env=environment, **quiet) as process:
        try:
            yield process
        finally:
            process.terminate()


def a_shared_farm(scene):
    queued = scene.farm("submit", *scene.generated("*", 100))
    scene.farm("status")
    scene.farm("cancel", queued.split()[-1])
    with service(scene, "serve", "--port", free_port()) as server, service(scene, "worker") as worker:
        wait_for(lambda: json.loads(scene.untimed("status", "--json").stdout)["workers"], "a worker")
        scene.farm("submit", *scene.generated(CORE, 50), "--wait", note=" --wait")
        scene.spent |= {"farm serve": cpu_seconds(server.pid), "farm worker": cpu_seconds(worker.pid)}


def a_long_history(scene):
    store = Store.open(Settings(home=scene.folder / "home", database_url=None))
    fill(store, 10 * scene.scale, 1200, scene.bench.seed, CORE.split(","))
    scene.farm("runs")
    scene.farm("prune", "--older-than", 0, "--keep", 0)


def measure(bench):
    with running(Redis) as broker:
        alone = Scene(bench, 1, broker)
        alone.farm("ops")
        alone.farm("demo", "--json")
        yield from (Measure(name, seconds, None, "s") for name, seconds in alone.spent.items())
        for use in (running_cases, following_a_fault, whole_models, a_shared_farm, a_long_history):
            usual, larger = Scene(bench, 1, broker), Scene(bench, LARGER, broker)
            use(usual)
            use(larger)
            for name, seconds in usual.spent.items():
                what = f"{name}, from {seconds:.1f} s, at {LARGER} times the input"
                yield Measure(what, larger.spent[name] / seconds, MOST_GROWTH, "times")
