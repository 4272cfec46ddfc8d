"""The real compose file, brought up under a project name and on ports of its own."""

import json
import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

from farm.settings import Settings
from farm.store.database import Store
from farm.workers.status import farm_status
from tests.farm.workers.farming import eventually
from tests.services import free_port

CHECKOUT = Path(__file__).resolve().parents[2]
FILES = [CHECKOUT / "docker-compose.yml", CHECKOUT / "docker/remote-workers.yml"]


def output_of(*command, check=True, **options):
    ran = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert not (check and ran.returncode), f"{command}:\n{ran.stdout[-3000:]}\n{ran.stderr[-3000:]}"
    return ran.stdout.strip()


def docker(*arguments):
    return output_of("docker", *arguments)


def why_unavailable():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        return "no Docker daemon answers"
    if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
        return "Docker Compose v2 is not installed"
    for image in output_of("docker", "compose", "config", "--images", cwd=CHECKOUT).split():
        if not image.startswith("npu-farm") and not docker("images", "--quiet", image):
            return f"the image {image} is missing: run `make stand-in-images`"
    return None


class Stack:
    def __init__(self, home, workers, variables):
        self.home, self.workers = home, workers
        self.project = f"npu-farm-test-{uuid.uuid4().hex[:8]}"
        self.network = f"{self.project}_default"
        self.ports = {name: free_port() for name in ("PORT", "DATABASE_PORT", "BROKER_PORT")}
        settings = self.ports | {"WORKERS": workers} | variables
        self.environment = os.environ | {f"NPU_FARM_{name}": str(value) for name, value in settings.items()}

    def compose(self, *arguments, cwd=CHECKOUT, check=True):
        command = ["docker", "compose", "--project-name", self.project, *(f"--file={one}" for one in FILES)]
        return output_of(*command, *arguments, check=check, cwd=cwd, env=self.environment | {"PWD": str(cwd)})

    def shell(self, line, cwd):
        """A line as a user types it, with this stack standing for the user's own."""
        own = {"COMPOSE_PROJECT_NAME": self.project, "COMPOSE_FILE": os.pathsep.join(map(str, FILES))}
        return output_of("bash", "-c", line, cwd=cwd, env=self.environment | own | {"PWD": str(cwd)})

    def remove(self):
        print(self.compose("logs", "--no-color", "--tail", "30", check=False))
        self.compose("down", "--volumes", "--remove-orphans", "--timeout", "1")

    def up(self):
        self.compose("up", "--detach", "--build", "farm")
        self.passwords = [
            self.compose("exec", "-T", "postgres", "cat", f"/secrets/{service}_password")
            for service in ("postgres", "redis")
        ]
        settings = Settings(
            home=self.home,
            database_url=f"postgresql://farm:{self.passwords[0]}@127.0.0.1:{self.ports['DATABASE_PORT']}/farm",
            broker_url=f"redis://:{self.passwords[1]}@127.0.0.1:{self.ports['BROKER_PORT']}/0",
        )
        self.store = Store(settings)
        eventually(lambda: all(map(is_healthy, self.inspect("farm", "worker"))), "healthy containers")
        eventually(lambda: len(farm_status(self.store).workers) == self.workers, "the workers")

    def containers(self, *services):
        return self.compose("ps", "--all", "--quiet", *services).split()

    def inspect(self, *services):
        return json.loads(docker("inspect", *self.containers(*services)))


def is_healthy(container):
    return container["State"]["Health"]["Status"] == "healthy"


@contextmanager
def running_stack(home, workers=2, **variables):
    stack = Stack(home, workers, variables)
    try:
        stack.up()
        yield stack
    finally:
        stack.remove()
