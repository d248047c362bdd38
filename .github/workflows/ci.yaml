name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The tests install etcd and the Kubernetes control plane with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Put micromamba on PATH
        run: echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      # The tests run pods in user namespaces, which Ubuntu restricts by default.
      - name: Allow unprivileged user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The tests download nginx, NATS and Prometheus as Ubuntu packages.
      - run: sudo apt-get update -qq
      - run: .ci/run
