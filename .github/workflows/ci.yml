name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # Another release of clang-format would ask for another layout, so this runs on Debian 12.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      options: --init --cap-add=SYS_PTRACE --security-opt=seccomp=unconfined
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: |
          git config --global --add safe.directory "$PWD"
          .ci/run

  # What a packager does: the system's shared libraries, and no download.
  system-libraries:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container: debian:13
    strategy:
      matrix:
        compiler: [g++, clang++]
    steps:
      - run: >-
          apt-get update && apt-get install -y --no-install-recommends ca-certificates clang cmake g++ git
          ninja-build patch patchelf python3 libcli11-dev libfmt-dev libgmock-dev libisal-dev libssl-dev
          libtomlplusplus-dev libzip-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - env:
          CXX: ${{ matrix.compiler }}
        run: |
          cmake -B build -G Ninja -DCMAKE_UNITY_BUILD=ON -DJAXSTACK_STATIC=OFF -DJAXSTACK_DOWNLOAD=NEVER -DJAXSTACK_TESTS=ON
          cmake --build build
          ctest --test-dir build --output-on-failure

  # What a user does, with every library from its maker's release.
  pip:
    runs-on: ubuntu-22.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - env:
          JAXSTACK_DOWNLOAD: ALWAYS
        run: |
          python3 -m venv "$RUNNER_TEMP/env"
          "$RUNNER_TEMP/env/bin/pip" install .
          "$RUNNER_TEMP/env/bin/jaxstack" new "$RUNNER_TEMP/demo"
