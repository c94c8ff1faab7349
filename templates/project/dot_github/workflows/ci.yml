name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        # The wheel of 3.12 serves the later Pythons too.
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      # The wheel is made from the sdist, so this checks both.
      - run: pip install build pytest && python -m build
      - run: pip install dist/*.whl && python -m pytest tests
      - uses: actions/upload-artifact@v7
        with:
          name: python-${{ matrix.python }}
          path: dist/
