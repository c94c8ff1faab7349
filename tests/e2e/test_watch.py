"""`test --watch` outside a workspace. test_hot.py has the watch of a build."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

import pytest

from support import sh, wait_until


@contextlib.contextmanager
def watching(suite, said):
    argv = ["jaxstack", "test", "--watch", "-j1", "--backend=cpu"]
    with (
        said.open("w") as file,
        subprocess.Popen(argv, cwd=suite.path, stdout=file, stderr=file) as watch,
    ):
        try:
            yield watch
        finally:
            watch.terminate()


def switches(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/status")
    return [line for task in tasks for line in task.read_text().splitlines() if "switches" in line]


def test_tests_run_again_for_a_save_and_not_for_their_own_output(suite, tmp_path_factory):
    said = tmp_path_factory.mktemp("watch") / "said"
    suite.write(test_a="def test_a():\n    open('out.txt', 'w').write(os.urandom(8).hex())\n")

    def ends(count):
        wait_until(lambda: said.read_text().count("Watching for saves") >= count)
        return json.loads((suite.path / "logs/report.json").read_text())["counts"]

    with watching(suite, said) as watch:
        assert ends(1)["passed"] == 1
        time.sleep(0.3)
        before = switches(watch)
        time.sleep(0.5)
        assert switches(watch) == before
        (suite.path / "new/deeper").mkdir(parents=True)
        (suite.path / "new/deeper/test_b.py").write_text("def test_b(): assert 0\n")
        assert ends(2)["failed"] == 1
        (suite.path / "new/deeper/test_b.py").write_text("def test_b(): pass\n")
        assert ends(3)["passed"] == 2
    assert said.read_text().count("Watching for saves") == 3
    assert said.read_text().count("The run failed: it ended with status 1") == 1


def test_running_out_of_watches_names_the_limit(suite):
    # A user namespace has limits of its own.
    lower = "echo 0 >/proc/sys/user/max_inotify_watches"
    if sh("unshare", "--map-root-user", "sh", "-c", lower, status=None).returncode:
        pytest.skip("needs user namespaces")
    script = f"{lower}; jaxstack test --watch"
    said = sh("unshare", "--map-root-user", "sh", "-c", script, cwd=suite.path, status=1).stderr
    assert "sysctl fs.inotify.max_user_watches=" in said
