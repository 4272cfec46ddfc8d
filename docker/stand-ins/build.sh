#!/usr/bin/env bash
# Builds, from Debian's packages, each official image that this machine neither has nor can pull.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
base=npu-farm-stand-in-base:bookworm

exists() { docker image inspect "$1" >/dev/null 2>&1; }

official_images() {
    awk '$1 == "FROM" || $1 == "image:" { print $2 }' "$here/../../Dockerfile" "$here/../../docker-compose.yml" |
        grep -E '^(python|postgres|redis):'
}

import_base() {
    echo "$base: running debootstrap"
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" "$here/debian-root.sh" "$scratch/root.tar"
    docker import "$scratch/root.tar" "$base"
}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
docker info >/dev/null

for image in $(official_images); do
    if exists "$image" || docker pull --quiet "$image" 2>/dev/null; then
        echo "$image: present"
        continue
    fi
    exists "$base" || import_base
    echo "$image: cannot be pulled, so building a stand-in"
    context=$scratch/${image%%:*}
    cp -r "$here/${image%%:*}" "$context"
    # A machine that cannot pull images often reaches packages through a proxy with its own authority.
    cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$context/host-certificates.crt"
    docker build --quiet --build-arg "BASE=$base" --tag "$image" "$context"
done
