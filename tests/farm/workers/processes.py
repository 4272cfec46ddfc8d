import json
import os
import subprocess
import sys

from tests.farm.workers.farming import eventually


class Services:
    """Real `farm` processes on one database and broker."""

    def __init__(self, store, folder):
        self.store, self.folder, self.processes = store, folder, []

    def start(self, *arguments, **variables):
        settings = self.store.settings
        environment = os.environ | {
            "NPU_FARM_HOME": str(settings.home),
            "NPU_FARM_DATABASE_URL": settings.database_url,
            "NPU_FARM_BROKER_URL": settings.broker_url,
        }
        log = self.folder / f"service-{len(self.processes)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", "farm", *map(str, arguments)],
                env=environment | variables,
                stderr=output,
            )
        process.log = log
        self.processes.append(process)
        eventually(lambda: '"started"' in log.read_text() or process.poll() is not None, "a service's start")
        assert process.poll() is None, log.read_text()
        return process

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()


def events(process):
    return [json.loads(line) for line in process.log.read_text().splitlines()]
