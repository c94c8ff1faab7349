# Written by `jaxstack fork workflows`.
name: Sync with upstream

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

# The job's own token cannot push changes to workflows, and its pull requests start no checks.
# FORK_TOKEN does the writing.
permissions: {}

concurrency:
  group: fork-sync
  cancel-in-progress: false

jobs:
  sync:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          token: ${{ secrets.FORK_TOKEN }}
      - name: Install jaxstack
        env:
          WHEEL: @WHEEL@
        run: |
          python3 -m venv "$RUNNER_TEMP/jaxstack"
          "$RUNNER_TEMP/jaxstack/bin/pip" install "${WHEEL:?Set the variable JAXSTACK_WHEEL to the URL of a wheel of jaxstack.}"
          mkdir -p "$RUNNER_TEMP/bin"
          ln -sf "$RUNNER_TEMP/jaxstack/bin/jaxstack" "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - name: Sync
        env:
          GH_TOKEN: ${{ secrets.FORK_TOKEN }}
          TRUNK: @TRUNK@
          MIRROR: @MIRROR@
          UPSTREAM: @UPSTREAM@
          UPSTREAM_BRANCH: @UPSTREAM_BRANCH@
        run: >-
          jaxstack fork sync --trunk "$TRUNK" --mirror "$MIRROR"
          --upstream "$UPSTREAM" --upstream-branch "$UPSTREAM_BRANCH"
