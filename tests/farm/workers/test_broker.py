import subprocess

import pytest
import redis

from farm.errors import UsageError
from farm.settings import Settings
from farm.workers.broker import Broker, BrokerError
from tests.services import PASSWORD, Redis, free_port, running


class RedisWithTls(Redis):
    """Its certificate is signed by itself, for the name `localhost` alone."""

    def launch(self):
        self.tls_port, self.certificate = free_port(), self.folder / "cert.pem"
        new = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost"
        subprocess.run(["openssl", *new.split()], cwd=self.folder, check=True, capture_output=True)
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --tls-port {self.tls_port}"
        options += " --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
        command = ["redis-server", *options.split(), "--save", ""]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("variable", ["CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL"])
def test_celerys_own_variables_do_not_override_ours(redis_server, monkeypatch, variable):
    monkeypatch.setenv(variable, redis_server.url.removesuffix("0") + "1")
    Broker(redis_server.url).publish("queue", [7])
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.llen("queue") == 1


def test_a_tls_server_must_prove_who_it_is(redis_server):
    with running(RedisWithTls) as server:

        def waiting(host, query=""):
            return Broker(f"rediss://:{PASSWORD}@{host}:{server.tls_port}/0{query}").waiting("queue")

        trusted = f"?ssl_ca_certs={server.certificate}"
        assert waiting("localhost", trusted) == 0
        assert waiting("localhost", "?ssl_cert_reqs=none") == 0
        with pytest.raises(BrokerError, match="certificate verify failed"):
            waiting("localhost")
        with pytest.raises(BrokerError, match="mismatch"):
            waiting("127.0.0.1", trusted)
        with pytest.raises(UsageError, match="ssl_cert_reqs"):
            waiting("localhost", "?ssl_cert_reqs=requierd")


def test_a_password_may_be_written_as_it_is(redis_server):
    password = "at@slash/hash#colon:"
    with redis.Redis.from_url(redis_server.url) as client:
        client.config_set("requirepass", password)
    assert (
        Broker(Settings(broker_url=redis_server.url.replace(PASSWORD, password)).broker_url).waiting("q") == 0
    )
