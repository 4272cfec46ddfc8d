name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # .ci/run needs Debian and root, so it runs in a container. That uses the runner's own Docker daemon, so it
    # needs the runner's network, and the folders that tests mount must have the same paths on both sides.
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # some tests run the released versions
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/micromamba
      - run: >-
          docker run --rm --privileged --network host
          --volume /var/run/docker.sock:/var/run/docker.sock --volume /tmp:/tmp
          --volume "$PWD:$PWD" --workdir "$PWD"
          --volume "$RUNNER_TEMP/micromamba:/usr/local/bin/micromamba"
          buildpack-deps:bookworm
          sh -c 'apt-get update -qq && apt-get install -y -qq docker.io
          && git config --global safe.directory "*" && bash .ci/run'
