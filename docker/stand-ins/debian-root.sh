#!/usr/bin/env bash
# Writes a minimal Debian system, fit for a container, to the archive named by the argument. Needs root.
set -euo pipefail
command -v debootstrap >/dev/null || { echo "Stand-in images need debootstrap: apt-get install debootstrap" >&2; exit 1; }
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"

mkdir -p "$root/etc/dpkg/dpkg.cfg.d"
printf '%s\n' force-unsafe-io path-exclude=/usr/share/{doc,man,info}/'*' >"$root/etc/dpkg/dpkg.cfg.d/container"
debootstrap --variant=minbase bookworm "$root"

# Installing a server must not start it.
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/* "$root"/usr/share/locale/*/
tar -C "$root" -cf "$1" .
