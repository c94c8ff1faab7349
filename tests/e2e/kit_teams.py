"""Run by test_kit.py in a new project with tests/kit/teams.cc: `Team`, on JAX's default device."""

import numpy as np
import pytest
from demo._ffi import operation

scan_rows = operation("scan_rows", "... n, ... n -> ... n, ... n, ...", ["uint32"])
scan_threads = operation("scan_threads", "... n, ... n -> ... n, ...", ["uint32"])
extremes = operation("extremes", "... n -> ...: int32, ...: int32", ["float32"])
through_scratch = operation("through_scratch", "... n -> ... n", ["uint32"], spare=0)

# On a GPU these lengths get teams of 2 to 1,024 threads, and clusters of both sizes. With an
# odd length, only some rows are aligned.
LENGTHS = [1, 16, 30, 128, 131, 250, 512, 1000, 5001, 16_384, 20_002, 50_000, 140_001]
teams = pytest.mark.parametrize(
    ("n", "width"), [*((n, 0) for n in LENGTHS), (777, 32), (5000, 96), (9001, 992)]
)


def words(n):
    return np.random.default_rng(n).integers(1 << 32, size=(2, 19, n), dtype=np.uint32)


def recurrence(a, b):
    """Each row starts with the 0 that precedes it."""
    values = np.zeros((a.shape[1] + 1, len(a)), np.uint32)
    for i in range(a.shape[1]):
        values[i + 1] = values[i] * a[:, i] + b[:, i]
    return values.T


@teams
def test_scans_keep_their_order(n, width):
    a, b = words(n)
    a |= 1  # Else early elements would vanish from the product.
    expected = recurrence(a, b)
    for step in (1, -1):
        inclusive, exclusive, totals = map(
            np.asarray, scan_rows(a[:, ::step], b[:, ::step], width=width, backward=step < 0)
        )
        np.testing.assert_array_equal(inclusive[:, ::step], expected[:, 1:])
        np.testing.assert_array_equal(exclusive[:, ::step], expected[:, :-1])
        np.testing.assert_array_equal(totals, expected[:, -1])
    inclusive, totals = scan_threads(a, b, width=width)
    np.testing.assert_array_equal(inclusive, expected[:, 1:])
    np.testing.assert_array_equal(totals, expected[:, -1])


@teams
def test_the_first_extreme_wins_and_a_nan_beats_all(n, width):
    x = np.round(np.random.default_rng(n).normal(size=(19, n)) * 2).astype(np.float32)
    x[0], x[1], x[2] = -np.inf, np.inf, np.copysign(0, x[2])
    x[3, [n // 2, -1]] = -np.nan, np.nan
    x[4, -1], x[5, -1] = 99, -99
    largest, smallest = extremes(x, width=width)
    np.testing.assert_array_equal(largest, x.argmax(1))
    np.testing.assert_array_equal(smallest, x.argmin(1))


@teams
def test_each_team_has_its_own_scratch(n, width):
    x = words(n)[0]
    # On a GPU, teams with the larger scratch take turns at it.
    for spare in (0, 10 << 20):
        actual = through_scratch(x, width=width, spare=spare)
        np.testing.assert_array_equal(actual, x.cumsum(1, np.uint32)[:, ::-1])


def test_empty_rows():
    a = np.zeros((3, 0), np.uint32)
    assert scan_rows(a, a, width=0, backward=True)[2].tolist() == [0, 0, 0]
    assert through_scratch(a, width=0).shape == (3, 0)
