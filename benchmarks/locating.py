"""Does `farm locate` name the right node, when a fault is seeded into one of a model's operators?

    python -m benchmarks.locating kernels MODEL.onnx DTYPE [SEED]
    python -m benchmarks.locating adapters MODEL.onnx DTYPE

The truth owes nothing to the farm's references or bounds. It is the first node whose answer is not, bit for
bit, that of the sound library. A loud fault raises, hangs or sets off a sanitizer. A slight one differs by no
more than one rounding, or a millionth, of the largest value, as another sound tiling may.
"""

import os
import random
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks import wrong_operators
from benchmarks.models import library
from farm.checking.reply_checks import check_reply
from farm.host.host import Host
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.models.distance import distance, rounding_of
from farm.models.locating import Examination
from farm.models.reading import read_graph, with_inputs
from farm.mutation.mutants import mutants_of
from farm.settings import Settings

WANTED = {"silent": 10, "loud": 3}
MOST_DRAWS = 1000
TIMEOUT = 10


class Seeded:
    """The sound library, but that one operator runs on another host, with these options."""

    def __init__(self, sound, op=None, host=None, options=None):
        self.sound, self.op, self.host, self.options, self.log = sound, op, host, options, []

    def offers(self, function):
        return False

    def run(self, calls):
        [call] = calls
        [answer] = (
            self.host.run([replace(call, options=self.options, _encoded=None)])
            if call.op == self.op
            else self.sound.run(calls)
        )
        self.log.append((call, answer))
        return [answer]


def difference(answer, sound):
    """How it differs, and its largest error as a share of the largest value."""
    if check_reply(answer):
        return "loud", 0
    error = distance(answer.outputs[0], sound.outputs[0]).relative_error
    slight = error <= max(1e-6, rounding_of(sound.outputs[0].dtype.name))
    return ("slight" if slight else "silent", error) if error else None


class Experiment:
    def __init__(self, path, dtype):
        self.model, self.sound, self.score = (
            with_inputs(read_graph(Path(path), {}, dtype), {}),
            library(),
            Counter(),
        )
        clean = Seeded(self.sound)
        print("With no fault:", Examination(self.model, clean).blame.summary, flush=True)
        self.clean = clean.log
        self.layers = [layer.name for layer in self.model.graph.layers for _ in layer.nodes]

    def distinct_calls(self, op):
        return list(
            {
                repr((call.signature, call.attrs)): (call, answer)
                for call, answer in self.clean
                if call.op == op
            }.values()
        )

    def locate(self, title, seeded):
        seeded.log.clear()
        named = Examination(self.model, seeded).to_json()["node"]
        for layer, (_, answer), (_, sound) in zip(self.layers, seeded.log, self.clean, strict=False):
            if found := difference(answer, sound):
                verdict = "right" if named == layer else "another node" if named else "none"
                self.score[found[0], verdict] += 1
                print(
                    f"{verdict:12} {found[0]:6} {found[1]:7.1e}  {title}: at {layer}",
                    *[f"named {named}"] * (verdict == "another node"),
                    flush=True,
                )
                return
        self.score["no effect", "blamed" if named else "none"] += 1


def adapters(experiment):
    adapter = install(snapshot_of(wrong_operators.__file__, Settings()), Settings())
    with Host(adapter, {}, Settings()) as host:
        for fault in wrong_operators.FAULTS:
            if experiment.distinct_calls(op := fault.partition(":")[0]):
                experiment.locate(fault, Seeded(experiment.sound, op, host, {"fault": fault}))


def kernels(experiment, seed=0):
    """Draws an operator, and a mutant of a function that its calls enter, until enough have an effect."""
    snapshot, draw = snapshot_of("opsnn", Settings()), random.Random(int(seed))
    installed = install(snapshot, Settings())
    mutation, mutants = {"folder": str(installed.folder)}, list(mutants_of(snapshot.files))
    mutated = replace(installed, module="farm.mutation.mutated_opsnn", folder=None)
    with Host(mutated, {"mutation": mutation}, Settings(), TIMEOUT) as host:
        met, wanted, used = {}, Counter(WANTED), set()
        for op in dict.fromkeys(call.op for call, _ in experiment.clean):
            traced = Seeded(None, op, host, {"mutation": mutation | {"trace": op}})
            reports = [traced.run([call])[0].report for call, _ in experiment.distinct_calls(op)]
            entered = {place for report in reports for place in report.entered}
            met[op] = [
                one
                for one in mutants
                if any(path == one.path and line in one.lines for path, line in entered)
            ]
        for _ in range(MOST_DRAWS):
            mutant = draw.choice(met[op := draw.choice(list(met))])
            if not +wanted or mutant in used:
                continue
            edit = {name: getattr(mutant, name) for name in ("path", "start", "stop", "text")}
            seeded = Seeded(experiment.sound, op, host, {"mutation": mutation | {"edit": edit}})
            effects = (
                difference(seeded.run([call])[0], answer) for call, answer in experiment.distinct_calls(op)
            )
            if (effect := next(filter(None, effects), None)) and (
                wanted[effect[0]] > 0 or effect[0] == "slight"
            ):
                used.add(mutant)
                wanted[effect[0]] -= 1
                experiment.locate(f"{op}: {mutant.fault} in {mutant.path}:{mutant.line}", seeded)


if __name__ == "__main__":
    experiment = Experiment(*sys.argv[2:4])
    {"kernels": kernels, "adapters": adapters}[sys.argv[1]](experiment, *sys.argv[4:])
    print(
        *(f"{kind}, {verdict}: {count}" for (kind, verdict), count in sorted(experiment.score.items())),
        sep="; ",
    )
