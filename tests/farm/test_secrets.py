import pytest
from sqlalchemy.engine import make_url

from farm.secrets import environment_without_secrets
from farm.settings import Settings
from tests.services import PASSWORD


@pytest.mark.parametrize("password", ["first@second", "first/second@third", "first:second#third@"])
def test_no_part_of_a_wrong_database_password_is_printed(farm, postgres_url, monkeypatch, password):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", postgres_url.replace(PASSWORD, password))
    ran = farm("runs")
    assert ran.status == 3 and "password authentication failed" in ran.err
    assert not any(part in ran.err for part in ("first", "second", "third"))


@pytest.mark.parametrize(
    ("url", "user", "password", "host"),
    [
        ("postgresql://me:a@b@db/farm", "me", "a@b", "db"),
        ("postgresql://me:a%40b@db/farm", "me", "a@b", "db"),
        ("postgresql://me@corp:a@db:5432/farm?application_name=x@y", "me@corp", "a", "db"),
        ("postgresql://db:5432/farm", None, None, "db"),
    ],
)
def test_a_password_ends_at_the_last_at_sign(url, user, password, host):
    read = make_url(Settings(database_url=url).database_url)
    assert (read.username, read.password, read.host) == (user, password, host)


@pytest.mark.parametrize(
    ("name", "value", "passed"),
    [
        ("TILING_KEY", "10000000000000000001", True),
        ("ASCEND_TILING_KEY", "fp16_split_k", True),
        ("MAX_TOKENS", "4096", True),
        ("ENABLE_FUSION_PASS", "true", True),
        ("DEPLOY_KEY", "hunter2", False),
        ("DB_PASS", "hunter2", False),
        ("DB_PASSWORD", "1234", False),
        ("HF_TOKEN", "hf_abc", False),
    ],
)
def test_settings_are_told_from_secrets(monkeypatch, name, value, passed):
    monkeypatch.setenv(name, value)
    assert (name in environment_without_secrets()) == passed


def test_a_withheld_variable_is_named_and_can_be_passed_on(farm, adapter, suite, monkeypatch):
    monkeypatch.setenv("LICENSE_KEY", "hunter2")
    command = "run", suite(1), "--lib", adapter(extra="os.environ['LICENSE_KEY']")
    ran = farm(*command)
    assert ran.status == 3 and "LICENSE_KEY" in ran.err and "NPU_FARM_PASS_ENV" in ran.err
    assert "hunter2" not in ran.err + ran.out
    monkeypatch.setenv("NPU_FARM_PASS_ENV", "OTHER,LICENSE_KEY")
    ran = farm(*command)
    assert ran.status == 0 and "LICENSE_KEY" not in ran.err
