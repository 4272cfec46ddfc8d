#!/bin/sh
# At the first start, draws the passwords and writes them in the form that each service reads.
set -eu
cd /secrets
[ ! -e complete ] || exit 0

draw() { python -c 'import secrets; print(secrets.token_hex(24))'; }
database=$(draw)
broker=$(draw)
echo "$database" >postgres_password
echo "$broker" >redis_password
echo "requirepass $broker" >redis.conf
echo "postgresql+psycopg://farm:$database@postgres/farm" >npu_farm_database_url
echo "redis://:$broker@redis/0" >npu_farm_broker_url
sync ./*
touch complete
