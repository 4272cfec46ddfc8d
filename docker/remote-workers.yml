# Opens PostgreSQL and Redis on loopback, for `farm` commands on this machine and for SSH tunnels:
#   docker compose -f docker-compose.yml -f docker/remote-workers.yml up farm
services:
  postgres:
    ports:
      - "127.0.0.1:${NPU_FARM_DATABASE_PORT:-5432}:5432"
  redis:
    ports:
      - "127.0.0.1:${NPU_FARM_BROKER_PORT:-6379}:6379"
