name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
          cache: npm
      - run: npm ci && npm test

  system:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The chart's tags: one from before the wire format changed in 1.35, and the newest two.
        autoscaler: [v1.31.5, v1.36.2, v1.37.0]
    env:
      AUTOSCALER_IMAGE: registry.k8s.io/autoscaling/cluster-autoscaler:${{ matrix.autoscaler }}
      AUTOSCALER_BIN: /opt/cluster-autoscaler
    steps:
      - uses: actions/checkout@v7
        with:
          # The upgrade test builds earlier releases.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v3
      - name: Take the autoscaler out of upstream's image
        run: |
          container=$(docker create "$AUTOSCALER_IMAGE")
          docker cp "$container:/cluster-autoscaler" "$RUNNER_TEMP/cluster-autoscaler"
          sudo install -m 755 "$RUNNER_TEMP/cluster-autoscaler" "$AUTOSCALER_BIN"
      # The tests make mount and PID namespaces, which needs root.
      - run: sudo env "PATH=$PATH" "AUTOSCALER_BIN=$AUTOSCALER_BIN" bash .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: docker/setup-buildx-action@v4
      - run: docker buildx build --platform linux/amd64,linux/arm64 .
      - run: docker buildx build --load --tag hcloud-pools .
      - run: >-
          docker run --rm --read-only --volume "$PWD/examples:/examples:ro"
          hcloud-pools check --config /examples/pools.yaml
