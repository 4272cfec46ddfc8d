import json
import urllib.request

import pytest

from tests.compose.stack import CHECKOUT, docker, output_of

pytestmark = pytest.mark.xdist_group("compose")

SERVICES = ("farm", "worker", "postgres", "redis")


def test_up_farm_serves_the_dashboard_and_runs_a_bundled_suite(stack):
    with urllib.request.urlopen(f"http://127.0.0.1:{stack.ports['PORT']}/") as page:
        assert page.status == 200

    submit = ["farm", "submit", "smoke", "--op", "sigmoid", "--wait", "--json"]
    report = json.loads(stack.compose("exec", "-T", "farm", *submit))

    assert report["state"] == "done"
    assert report["counts"]["pass"] > 0


def test_a_container_finds_the_simulator_already_compiled(stack):
    script = "touch /tmp/start && farm run smoke --op relu --jobs 1 >&2 && find ~ -type f ! -newer /tmp/start"

    assert stack.compose("exec", "-T", "farm", "sh", "-c", script)
    assert stack.compose("exec", "-T", "farm", "find", "/home/farm", "-newer", "/tmp/start") == ""


def test_no_process_is_root(stack):
    for container in stack.containers(*SERVICES):
        users = {line.split()[0] for line in docker("top", container, "-o", "uid,pid").splitlines()[1:]}
        assert users
        assert "0" not in users


def test_only_the_dashboard_is_published_and_only_on_loopback(stack):
    config = json.loads(output_of("docker", "compose", "config", "--format", "json", cwd=CHECKOUT))
    published = [
        (name, port["host_ip"], port["target"])
        for name, service in config["services"].items()
        for port in service.get("ports", ())
    ]
    assert published == [("farm", "127.0.0.1", 8501)]


def test_passwords_are_drawn_once_and_appear_in_no_log_or_variable(stack):
    stack.compose("run", "--rm", "-T", "setup")
    seen = stack.compose("logs") + json.dumps(stack.inspect())

    assert stack.compose("exec", "-T", "postgres", "cat", "/secrets/postgres_password") == stack.passwords[0]
    assert len(set(stack.passwords)) == 2
    for password in stack.passwords:
        assert len(password) >= 32
        assert password not in seen
