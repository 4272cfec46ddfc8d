"""Turns a suite into pytest items: `pytest --farm-suite smoke --farm-lib .`, or files named `*.farm.yaml`.

`npu_farm.pytest_plugin` has the options, and loads this when there is a suite to run.
"""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cases import Case
    from farm.host.host import Host

_HOST = pytest.StashKey["Host"]()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session):
        names = collector.config.getoption("farm_suite")
        report.result += [NamedSuite.from_parent(collector, name=name, nodeid=name) for name in names]
    return report


class SuiteFile(pytest.File):
    def collect(self) -> Iterator["CaseItem"]:
        return _items(self, str(self.path))


class NamedSuite(pytest.Collector):
    def collect(self) -> Iterator["CaseItem"]:
        return _items(self, self.name)


def _items(parent: pytest.Collector, name: str) -> Iterator["CaseItem"]:
    import cases
    from farm.errors import UsageError
    from farm.runs import selecting
    from farm.runs.request import Selection
    from farm.settings import load_settings
    from farm.triage.waivers import Waivers

    try:
        suite = cases.load_suite(name)
        selection = Selection(suites=[suite], chip=parent.config.getoption("farm_chip"))
        found = selecting.every_case(selection, load_settings())
    except (cases.SuiteError, UsageError) as error:
        raise parent.CollectError(str(error)) from None
    waivers = Waivers(list(suite.waivers))
    for index, case in enumerate(found):
        name = f"{case.op}[{case.name or f'{index}-{case.cell.dtype}-{case.mode}'}]"
        yield CaseItem.from_parent(parent, name=name, case=case, waivers=waivers)


def _host(config: pytest.Config) -> "Host":
    from farm import chips
    from farm.errors import LoadError, UsageError
    from farm.hosting import new_host
    from farm.libraries.naming import snapshot_of
    from farm.settings import load_settings
    from farm.store.run_options import RunOptions

    if _HOST not in config.stash:
        try:
            settings = load_settings()
            options = RunOptions(configure={"chip": chips.chip_option(config.getoption("farm_chip"))})
            host = new_host(snapshot_of(config.getoption("farm_lib"), settings), options, settings)
            config.add_cleanup(host.stop)
            host.wait_until_loaded()
        except (LoadError, UsageError) as error:
            pytest.exit(str(error), returncode=pytest.ExitCode.USAGE_ERROR)
        config.stash[_HOST] = host
    return config.stash[_HOST]


class CaseItem(pytest.Item):
    def __init__(self, *, case: "Case", waivers: Any, **node: Any) -> None:
        super().__init__(**node)
        self.case, self.waivers = case, waivers

    def runtest(self) -> None:
        from farm.checking.checks import check_one
        from farm.results.statuses import FAILING, UNCHECKED

        case = self.case
        outcome = check_one(case, _host(self.config))
        if outcome.status in UNCHECKED:
            pytest.skip(f"{outcome.status}: {outcome.worst.message}")
        if outcome.status in FAILING:
            if reason := self.waivers.for_case(case, outcome.status, outcome.worst.symptom):
                pytest.xfail(reason)
            pytest.fail(
                "\n".join(
                    [f"{outcome.status}: {outcome.worst.message}", case.describe(), *outcome.worst.lines]
                ),
                pytrace=False,
            )

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
