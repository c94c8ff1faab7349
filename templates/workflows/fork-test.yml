# Written by `jaxstack fork workflows`.
name: Build and test

on:
  pull_request:
    branches:
      - @TRUNK_PATTERN@

permissions:
  contents: read

concurrency:
  group: fork-test-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: @RUNNER@
    timeout-minutes: 480
    env:
      JAXSTACK_BACKEND: @BACKEND@
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install jaxstack
        env:
          WHEEL: @WHEEL@
        run: |
          if [ -z "$WHEEL" ] && command -v jaxstack; then exit; fi
          python3 -m venv "$RUNNER_TEMP/jaxstack"
          "$RUNNER_TEMP/jaxstack/bin/pip" install "${WHEEL:?Install jaxstack on this runner, or pass --wheel URL to jaxstack fork workflows.}"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/jaxstack/bin/jaxstack" "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Build
        run: jaxstack refresh
      - name: Test
        run: jaxstack test --reruns 1
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: test-report
          path: logs
