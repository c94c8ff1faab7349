# Written by `jaxstack fork workflows`.
name: Open upstream

# This event has a token for pull requests from other forks too. Their commits are only copied:
# nothing of them is checked out or run.
on:
  pull_request_target:
    types: [labeled]

permissions: {}

jobs:
  send:
    if: github.event.label.name == 'open-upstream'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    concurrency:
      group: open-upstream-${{ github.event.pull_request.number }}
      cancel-in-progress: false
    permissions:
      contents: read
      pull-requests: write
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
      - name: Send
        env:
          GH_TOKEN: ${{ github.token }}
          TRUNK: @TRUNK@
          MIRROR: @MIRROR@
          UPSTREAM: @UPSTREAM@
          UPSTREAM_BRANCH: @UPSTREAM_BRANCH@
          PREFIX: @PREFIX@
        run: >-
          jaxstack fork upstream --trunk "$TRUNK" --mirror "$MIRROR"
          --upstream "$UPSTREAM" --upstream-branch "$UPSTREAM_BRANCH" --title-prefix "$PREFIX"
