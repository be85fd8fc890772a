name: checks

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:12
      # The tests make network namespaces and run containers.
      options: --privileged --init
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: tests, command: scripts/test release -DPENSTOCK_WERROR=ON}
          - {name: sanitizers, command: scripts/test asan}
          - {name: threads, command: scripts/test tsan}
          - {name: newest-libraries, command: scripts/newest}
          - {name: linters, command: scripts/lint}
          - {name: fuzzing, command: scripts/fuzz 15}
    steps:
      - name: Prepare the machine
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates curl git procps zstd
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
          # Ubuntu's kernel otherwise keeps `penstock run` from making its namespaces.
          sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/penstock
          key: ${{ matrix.name }}-${{ github.sha }}
          restore-keys: ${{ matrix.name }}-
      - run: ${{ matrix.command }}

  long-fuzzing:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    container: debian:12
    steps:
      - name: Prepare the machine
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git zstd
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Go on from the last run's inputs
        uses: actions/cache@v4
        with:
          path: build/fuzz/findings/*/corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      # With CI set, every run would have the same seed.
      - run: env -u CI scripts/fuzz 600
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: |
            build/fuzz/findings
            !build/fuzz/findings/*/corpus
