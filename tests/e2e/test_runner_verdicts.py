"""No failure is forgotten, merged away or hidden by a rerun, and xdist's suites run unchanged."""

import json
import shutil

import pytest

from pytest_suite import CONFTEST, Suite

ONCE = """
def once(name):
    if not os.path.exists(name):
        open(name, "w")
        os.abort()
"""


def known(suite):
    return suite.report["run"]["known_failures"]


def test_a_failure_stays_known_until_it_passes_or_is_gone(suite):
    tests = "def test_a(): assert {}\nclass TestB:\n    def test_{}(self): assert 0\n"
    suite.write(test_x=tests.format(0, "b"), test_y="import absent", test_z="def test_z(): pass")
    suite.test("-j1", status=1)
    suite.write(test_x=tests.format(1, "b"), test_y="def test_y(): assert 0")
    shown = suite("test", "-j1", "test_x.py::test_a").stdout
    assert "not passed since: 2\n  test_x.py::TestB::test_b\n  test_y.py\n" in shown
    # With no known failure among them, the chosen tests all run.
    assert suite.test("-j1", "--last-failed", "--", "-k", "test_z") == {"test_z": "passed"}
    assert known(suite)["gone"] == {}
    assert suite.test("-j1", "--last-failed", status=1) == {"test_b": "failed", "test_y": "failed"}

    suite.write(test_x=tests.format(1, "renamed"))
    (suite.path / "test_y.py").unlink()
    assert suite.test("-j1", "--last-failed", status=1)["test_renamed"] == "failed"
    assert list(known(suite)["gone"]) == ["test_x.py::TestB::test_b", "test_y.py::test_y"]


def test_a_namesake_under_another_root_clears_nothing(suite):
    for folder, value in (("a", 0), ("b", 1)):
        suite.write(**{f"{folder}__test_x": f"def test_x(): assert {value}"})
        (suite.path / folder / "pytest.ini").write_text("[pytest]\n")
    suite.test("-j1", "a", "--shard=1/1", status=1)
    suite.test("-j1", "b")
    assert known(suite)["remaining"] == ["test_x.py::test_x"]
    assert suite.test("-j1", "--last-failed", "a", status=1) == {"test_x": "failed"}


def test_a_killed_run_keeps_its_failures(suite):
    suite.write(test_x="def test_a(): assert 0\ndef test_b(): time.sleep(600)\ndef test_c(): pass")
    with suite.start("test", "-j1") as process:
        next(line for line in process.stderr if "FAILED" in line)
        process.kill()
    suite.test("-j1", "test_x.py::test_c")
    assert known(suite)["remaining"] == ["test_x.py::test_a"]


def test_shards_merge_across_machines_but_not_across_code_or_commands(suite, tmp_path):
    suite.write(
        library="VALUE = 1",
        test_x="def test_a(): pass\ndef test_b():\n    import library\n    assert library.VALUE",
    )
    other = Suite(shutil.copytree(suite.path, tmp_path / "elsewhere"))
    shards = (suite.path / "logs/shard-1-of-2", other.path / "logs/shard-2-of-2")
    other.test("--shard=2/2", "-j2", "--", "--junitxml=2.xml")
    suite.test("--shard=1/2", "-j1", suite.path)
    assert suite.test("--merge", *shards) == {"test_a": "passed", "test_b": "passed"}

    suite.write(library="VALUE = 0")
    suite.test("--shard=1/2", "-j1", env={"PYTEST_ADDOPTS": "--runxfail", "JAX_ENABLE_X64": "1"})
    refusal = suite("test", "--merge", *shards, status=2).stderr
    assert "differ in $JAX_ENABLE_X64, pytest's option `runxfail`, ./library.py" in refusal


def test_reruns_cover_crashes_and_show_them_everywhere(suite):
    suite.write(
        test_a=ONCE + "def test_once(): once('a')\ndef test_always(): os.abort()",
        test_b=ONCE + "once('b')\ndef test_b(): pass",
    )
    shown = suite("test", "-j1", "--reruns=1", "--", "-x", "--html=page.html", status=1).stdout
    assert "test_a.py::test_once (crashed): Python did not survive" in shown
    logs = suite.path / "logs"
    tests = json.loads((logs / "report.json").read_text())["tests"]
    assert {test["id"]: (test["outcome"], test["earlier"]) for test in tests} == {
        "test_a.py::test_once": ("flaky", ["crashed"]),
        "test_a.py::test_always": ("crashed", ["crashed"]),
        "test_b.py": ("flaky", ["crashed"]),
    }
    assert (logs / "junit.xml").read_text().count('<flakyFailure type="flaky" message="Python') == 2
    assert "flaky;crashed" in (logs / "final_compiled_report.csv").read_text()
    assert "Earlier attempts: crashed" in (suite.path / "page.html").read_text()


WORKER_FACTS = """
@pytest.mark.xdist_group({0!r})
def test_{0}(worker_id, testrun_uid, request, tmp_path_factory, record_property):
    given = request.config.workerinput
    assert (given["workerid"], given["workercount"]) == (os.environ["PYTEST_XDIST_WORKER"], 2)
    assert os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
    assert os.environ["PYTEST_XDIST_TESTRUNUID"] == testrun_uid
    shared = tmp_path_factory.getbasetemp().parent
    (shared / worker_id).touch(exist_ok=False)
    while len(list(shared.glob("gw*"))) < 2: time.sleep(0.01)
    record_property(worker_id, testrun_uid)
"""


def test_workers_have_xdist_s_fixtures_with_or_without_it(suite):
    (suite.path / "pytest.ini").write_text("[pytest]\naddopts = --strict-markers\n")
    suite.write(test_a=WORKER_FACTS.format("a") + WORKER_FACTS.format("b"))
    runs = set()
    for options in ([], ["--", "-p", "no:xdist"]):
        suite.test("-j2", "--timeout=60", *options)
        seen = dict(test["properties"][0] for test in suite.tests.values())
        assert (sorted(seen), len(set(seen.values()))) == (["gw0", "gw1"], 1)
        runs.add(seen["gw0"])
    assert len(runs) == 2


def test_a_suite_that_tells_the_roles_apart_gets_a_controller(suite):
    suite.write(
        conftest=CONFTEST
        + """
import xdist
def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.workeroutput["port"] = config.workerinput["port"]
    else:
        open("server", "x")
        os.environ["SERVER"] = "up"
def pytest_configure_node(node): node.workerinput["port"] = 80 + int(node.gateway.id[2:])
def pytest_testnodedown(node): open("down", "a").write(str(node.workeroutput["port"]))
def pytest_sessionfinish(session):
    if xdist.is_xdist_controller(session):
        os.remove("server")
        session.exitstatus = int(os.environ.get("STATUS", session.exitstatus))
""",
        test_a="def test_a(): assert os.environ['SERVER'] and os.path.exists('server')",
    )
    assert suite.test("-j1", "--", "--cov=.", "--cov-report=json") == {"test_a": "passed"}
    covered = json.loads((suite.path / "coverage.json").read_text())["files"]
    assert covered["test_a.py"]["summary"]["percent_covered"] == 100
    assert ((suite.path / "down").read_text(), (suite.path / "server").exists()) == ("80", False)
    assert suite.test("-j2", env={"STATUS": "7"}, status=1)["the controller"] == "error"


@pytest.mark.parametrize(("plugin", "platforms"), [("", ""), ("xla_rocm7", "cpu")])
def test_jax_platforms_is_set_only_beside_a_plugin(suite, plugin, platforms):
    suite.write(test_a=f"def test_a(): assert os.environ.get('JAX_PLATFORMS', '') == {platforms!r}")
    if plugin:
        suite.write(**{f"jax_plugins__{plugin}": ""})
    assert suite.test("-j1", "--backend=cpu", env={"JAX_PLATFORMS": ""}) == {"test_a": "passed"}
