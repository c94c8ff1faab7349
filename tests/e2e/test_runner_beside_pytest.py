"""`jaxstack test` gives what plain pytest gives: tests, outcomes, status and plugins' reports."""

import json
import sys
from pathlib import Path

import numpy
import pytest
import scipy

from pytest_suite import junit_outcomes
from support import sh, slow

OK = "def test_ok(): pass\n"
SUITES = {
    "import-time effects": {
        "test_a": "def test_sees_the_later_import(): assert os.environ['DEVICES'] == '8'",
        "test_b": "os.environ['DEVICES'] = '8'\n" + OK,
    },
    "a hook that needs all items": {
        "conftest": "def pytest_collection_modifyitems(items): del items[2:]",
        "test_a": OK,
        "test_b": "def test_kept(): pass\ndef test_dropped(): assert 0",
    },
    "tests that follow each other": {
        "test_a": "seen = []\ndef test_1(): seen.append(1)\ndef test_2(): assert seen",
        "test_b": OK,
    },
    "parameters from a set": {
        "test_a": """
        @pytest.mark.parametrize("x", {(str(i), "x") for i in range(8)})
        def test_set(x):
            time.sleep(0.1)
            open(f"{x[0]}.once", "x")
        """
    },
    "a strict xfail": {"test_a": "@pytest.mark.xfail(strict=True)\n" + OK},
    "a failing end of the session": {
        "conftest": "def pytest_sessionfinish(): raise RuntimeError('leak')",
        "test_a": OK,
    },
    "a status set by a hook": {
        "conftest": "def pytest_sessionfinish(session): session.exitstatus = 7",
        "test_a": OK,
    },
    "a status set at exit": {"test_a": "import atexit\natexit.register(os._exit, 9)\n" + OK},
    "no tests, allowed by a hook": {
        "conftest": "def pytest_sessionfinish(session): session.exitstatus = 0"
    },
    "a name that is not UTF-8": {"test_caf\udce9": "def test_bad(): assert 0", "test_a": OK},
    "pytest.exit": {"test_a": OK + "def test_stop(): pytest.exit('enough')"},
    "pytest.exit with success": {"test_a": OK + "def test_stop(): pytest.exit('enough', 0)"},
}


def plain_pytest(*argv, cwd):
    return sh(sys.executable, "-m", "pytest", "-n0", *argv, cwd=cwd, status=None, errors="replace")


@pytest.mark.parametrize("name", SUITES)
def test_a_suite_has_the_verdict_and_the_outcomes_of_pytest(suite, name):
    suite.write(**SUITES[name])
    plain = plain_pytest("--junitxml=plain.xml", cwd=suite.path)
    for marker in suite.path.glob("*.once"):
        marker.unlink()
    outcomes = suite.test("--jobs=2", status=min(plain.returncode, 1))
    if name == "a name that is not UTF-8":
        assert (outcomes["test_ok"], outcomes["test_bad"]) == ("passed", "failed")
    elif "pytest.exit" in name or "end of session" in outcomes:
        assert outcomes["test_ok"] == "passed"
    else:
        assert junit_outcomes(suite.path / "logs/junit.xml") == junit_outcomes(
            suite.path / "plain.xml"
        )


def test_jax_gets_the_devices_that_a_later_file_asks_for(suite):
    suite.write(
        test_a="import jax\ndef test_first(): assert jax.device_count() == 4",
        test_b="from jax._src import test_util\ntest_util.request_cpu_devices(4)\n" + OK,
    )
    assert set(suite.test("--jobs=1").values()) == {"passed"}


def test_coverage_html_and_json_hold_the_whole_run(suite):
    slow = "import library\ndef test_{0}(record_property):\n    time.sleep(0.5); library.{0}(); record_property('k', 1)"
    suite.write(
        library="def a():\n    return 1\ndef b():\n    return 2\ndef unused():\n    return 3",
        test_a=slow.format("a"),
        test_b=slow.format("b"),
    )
    options = ["--cov=.", "--cov-report=json", "--cov-report=term", "--json-report"]
    plain_pytest(*options, cwd=suite.path)
    expected = json.loads((suite.path / "coverage.json").read_text())["totals"]
    (suite.path / "coverage.json").unlink()
    shown = suite("test", "--jobs=2", "--", *options, "--html=page.html").stdout
    assert len({entry["pid"] for entry in suite.ran()[2:]}) == 2
    assert json.loads((suite.path / "coverage.json").read_text())["totals"] == expected
    assert "library.py" in shown
    page = (suite.path / "page.html").read_text()
    assert ("test_a.py::test_a" in page, "2 Passed" in page) == (True, True)
    assert '<property name="k" value="1"/>' in (suite.path / "logs/junit.xml").read_text()

    suite.test("--jobs=2", "--", "--cov=library", "--cov-fail-under=99", status=1)
    assert "99" in suite.tests["pytest's reports"]["message"]

    suite.write(test_c="def test_c(): os.abort()\ndef test_d(): assert 0", test_e="import absent")
    suite.test("--jobs=2", "--", "--json-report", status=1)
    report = json.loads((suite.path / ".report.json").read_text())
    assert report["summary"] == {"passed": 2, "failed": 2, "total": 4, "collected": 4}
    failed = json.loads((suite.path / ".pytest_cache/v/cache/lastfailed").read_text())
    assert sorted(failed) == ["test_c.py::test_c", "test_c.py::test_d", "test_e.py"]


@pytest.mark.slow
def test_the_compile_cache_serves_a_second_run_with_the_same_outcomes(suite, tmp_path):
    suite.write(
        test_a="""
        import jax
        from jax._src import compilation_cache, test_util
        events = []
        jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
        class Test(test_util.JaxTestCase):
            def test_compiles(self):
                jax.jit(jax.numpy.sin)(1.0)
                open("events", "w").write(" ".join(events))
            def test_resets(self):
                compilation_cache.reset_cache()
        """
    )
    for is_warm in (False, True):
        outcomes = suite.test("-j1", "--compile-cache", env={"XDG_CACHE_HOME": str(tmp_path)})
        assert set(outcomes.values()) == {"passed"}
        assert ("cache_hits" in (suite.path / "events").read_text()) == is_warm
    assert "note" not in suite.tests["test_compiles"]
    assert "without the compilation cache" in suite.tests["test_resets"]["note"]


@pytest.mark.parametrize(
    ("package", "parts", "floor"),
    [
        (numpy, ["ma", "polynomial", "fft", "matrixlib"], 5000),
        (
            scipy,
            [
                "constants",
                "fftpack/tests/test_helper.py",
                "sparse/csgraph/tests/test_conversions.py",
                "io/arff",
                "special/tests/test_logsumexp.py",
            ],
            100,
        ),
        slow(numpy, ["linalg"], 100),
        slow(scipy, ["cluster", "ndimage", "io"], 5000),
    ],
)
def test_a_real_package_has_the_outcomes_of_pytest(tmp_path, package, parts, floor):
    paths = [Path(package.__file__).parent / part for part in parts]
    options = ["-p", "no:cacheprovider", "-m", "not slow"]
    plain = plain_pytest(*paths, *options, "--junitxml=plain.xml", cwd=tmp_path)
    ours = sh("jaxstack", "test", *paths, "--", *options, cwd=tmp_path, status=None)
    expected = junit_outcomes(tmp_path / "plain.xml")
    assert len(expected) > floor
    assert junit_outcomes(tmp_path / "logs/junit.xml") == expected
    assert ours.returncode == plain.returncode
