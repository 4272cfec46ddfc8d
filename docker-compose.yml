# `docker compose up farm` starts all of it, with the dashboard at http://127.0.0.1:8501.
# docs/operations.md covers submitting, scaling, backup and workers on other machines.

x-farm: &farm
  image: npu-farm
  # Built here, with the service `farm` and not with `worker` too: two builds of one tag race in BuildKit,
  # and under two tags the workers could be of another version, which takes no runs.
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: &settings
    NPU_FARM_SECRETS_DIR: /secrets
    NPU_FARM_LEASE_SECONDS: ${NPU_FARM_LEASE_SECONDS:-}
    NPU_FARM_MEMORY_GB: ${NPU_FARM_MEMORY_GB:-}
  volumes:
    - secrets:/secrets:ro
  logging: &logging
    driver: json-file
    options: {max-size: 20m, max-file: "5"}

# The URL is a secret, which the workers do not need.
x-webhook: &webhook
  NPU_FARM_WEBHOOK_URL: ${NPU_FARM_WEBHOOK_URL:-}
  NPU_FARM_DASHBOARD_URL: ${NPU_FARM_DASHBOARD_URL:-http://127.0.0.1:${NPU_FARM_PORT:-8501}}

services:
  farm:
    <<: *farm
    build: .
    restart: unless-stopped
    environment:
      <<: [*settings, *webhook]
      STREAMLIT_SERVER_ALLOWED_HOSTS: ${STREAMLIT_SERVER_ALLOWED_HOSTS:-}
    ports:
      - "127.0.0.1:${NPU_FARM_PORT:-8501}:8501"
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      worker: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8501/_stcore/health')"]
      interval: 10s
      timeout: 10s
      start_period: 2m

  worker:
    <<: *farm
    command: [farm, worker]
    restart: unless-stopped
    deploy:
      replicas: ${NPU_FARM_WORKERS:-2}
    stop_grace_period: 5m # a worker finishes its shard before it stops
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      # A worker touches this file each time that the database has taken its heartbeat.
      test: [CMD-SHELL, "find /data/heartbeat -mmin -1 | grep -q ."]
      interval: 10s
      start_period: 2m

  # Any command on the files of the current folder: docker compose run --rm cli submit suite.yaml --lib .
  cli:
    <<: *farm
    build: .
    profiles: [cli]
    entrypoint: [farm]
    command: [--help]
    environment:
      <<: [*settings, *webhook]
      NPU_FARM_HOME: /tmp/farm # writable for whichever user `--user` names
    volumes:
      - secrets:/secrets:ro
      - ${PWD:-.}:/work
    depends_on:
      postgres: {condition: service_healthy}

  # Draws the passwords at the first start.
  setup:
    <<: *farm
    image: npu-farm-setup
    build: {context: ., target: setup}
    user: farm
    command: [sh, /write-secrets.sh]
    volumes:
      - secrets:/secrets

  postgres:
    image: postgres:15-bookworm
    user: postgres
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: farm
      POSTGRES_PASSWORD_FILE: /secrets/postgres_password
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, which the server does not answer while it sets up a new database.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=farm]
      interval: 5s
      start_period: 2m
    logging: *logging

  redis:
    image: redis:7-bookworm
    user: redis
    restart: unless-stopped
    # The database holds the queue's state, so Redis keeps nothing on disk.
    command: [redis-server, /secrets/redis.conf, --save, ""]
    tmpfs: [/data]
    volumes:
      - secrets:/secrets:ro
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis_password) redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 1m
    logging: *logging

volumes:
  database:
  secrets:
