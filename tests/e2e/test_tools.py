"""The choice of Python and of Bazel. No Bazel server is started."""

import hashlib
import http.server
import json
import os
import platform
import shutil
import sys
import threading
from pathlib import Path

import pytest

from support import Workspace, replace, sh, wait_until

RELEASE = f"bazel-8.7.0-linux-{platform.machine().replace('aarch64', 'arm64')}"
VERSION = "import sys; print(*sys.version_info[:2], sep='.')"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Machine:
    """A PATH with only what a test puts there, and an empty cache."""

    def __init__(self, root, monkeypatch):
        self.bin, self.cache, self.before = root / "a bin", root / "a cache", os.environ["PATH"]
        self.bin.mkdir()
        for name in ("jaxstack", "git", "curl", "uv", "bash", "realpath", "dirname"):
            self.link(name)
        self.link("python3", Path(sys.executable).resolve())
        monkeypatch.setenv("UV_CACHE_DIR", sh("uv", "cache", "dir").stdout.strip())
        monkeypatch.setenv("UV_PYTHON_INSTALL_DIR", str(root / "uv pythons"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(self.cache))
        monkeypatch.setenv("PATH", str(self.bin))

    def link(self, name, program=None):
        (self.bin / name).symlink_to(program or shutil.which(name, path=self.before))

    def bazel(self, path, version):
        script(path, f"PATH='{self.before}' USE_BAZEL_VERSION={version} exec bazel \"$@\"")


@pytest.fixture
def today(clone, tmp_path, monkeypatch):
    """A checkout that needs Python 3.12, on a machine whose python3 is older."""
    if sys.version_info >= (3, 12):
        pytest.skip("the tests' own Python is the only older one at hand")
    jax = clone("jax-ml/jax", "--branch", "modules")
    return jax, Machine(tmp_path, monkeypatch)


def test_a_supported_python_is_chosen_past_a_shim_that_fails(today, tmp_path, monkeypatch):
    jax, machine = today
    script(tmp_path / "shims/python3.12", "echo 'pyenv: command not found' >&2; exit 127")
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{machine.bin}")
    for command in ("develop",), ("develop", "--dry-run"):
        said = jax(*command, status=2).stderr
        assert "setup.py requires Python >=3.12" in said
        assert "uv python install 3.12" in said
    findings = json.loads(jax("doctor", "--json", status=1).stdout)["findings"]
    assert "setup.py requires Python >=3.12" in json.dumps(findings)
    dry = jax("develop", "--dry-run", env={"UV_OFFLINE": "0"})
    assert "python install 3.12" in dry.stdout
    assert not list(tmp_path.glob("uv pythons/cpython*"))

    machine.link("python3.12")
    said = jax("develop", "--python", "python3", status=2).stderr
    assert "but setup.py requires Python >=3.12" in said
    assert "index" not in said
    assert not (jax.path / ".venv").exists()
    jax("develop")
    assert jax.python(VERSION) == "3.12"


def test_a_python_that_only_uv_knows_is_used(today):
    jax, machine = today
    # uv also looks at `python`.
    machine.link("python", shutil.which("python3.12", path=machine.before))
    jax("develop")
    assert jax.python(VERSION) == "3.12"


def test_bazels_requirements_limit_python_only_where_a_wheel_is_built(today):
    jax, _ = today
    replace(jax.path / "setup.py", ">=3.12", ">=3.9.2")
    for lock in jax.path.glob("build/requirements_lock_*"):
        lock.unlink()
    for name in ("3_14", "3_13_ft", "3_11_tpu"):
        (jax.path / f"build/requirements_lock_{name}.txt").touch()
    said = jax("develop", "--backend=rocm", "--python=python3", status=2).stderr
    assert "only for Python 3.13-ft, 3.14" in said
    assert "Creating .venv" in jax("develop", "--backend=cpu", "--dry-run").stderr


def test_only_an_empty_environment_of_our_own_is_made_again(today):
    jax, machine = today
    machine.link("python3.12")
    # With the limit out of sight, it is the installer that refuses, and an environment is left.
    replace(jax.path / "setup.py", "python_requires=", "python_requires=str() + ")
    assert "cannot install" in jax("develop", status=1).stderr
    jax.git("checkout", "setup.py")
    old = jax.python(VERSION)

    mine = jax.site / "mine.py"
    mine.touch()
    assert "python.venv=.venv-3.12" in jax("develop", "--python=python3.12", status=2).stderr
    assert f".venv has Python {old}, but setup.py" in jax("doctor", status=1).stdout
    mine.unlink()
    jax("develop", "--python=python3.12", "--dry-run")
    assert jax.python(VERSION) == old
    assert "made again" in jax("develop", "--python=python3.12").stderr
    assert jax.python(VERSION) == "3.12"


def test_an_empty_environment_of_the_users_stays(today):
    jax, machine = today
    machine.link("python3.12")
    sh("uv", "venv", "--python", "python3", cwd=jax.path)
    replace(jax.path / "setup.py", "python_requires=", "python_requires=str() + ")
    jax("develop", status=1)
    jax.git("checkout", "setup.py")
    assert "remove that environment" in jax("develop", "--python=python3.12", status=2).stderr
    assert jax.python(VERSION) != "3.12"


class Mirror(http.server.ThreadingHTTPServer):
    """Serves a folder; a program's second half waits for the gate."""

    def __init__(self, folder):
        self.folder, self.asked, self.gate = folder, [], threading.Event()
        self.gate.set()
        self.login = None
        super().__init__(("127.0.0.1", 0), MirrorHandler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        """A test kills a client."""


class MirrorHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.server.folder / self.path.lstrip("/")
        self.server.asked.append(file.name)
        if self.server.login not in (None, self.headers["Authorization"]):
            return self.send_error(401)
        if not file.exists():
            return self.send_error(404)
        content = file.read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:10])
        if file.name == RELEASE:
            self.server.gate.wait()
        return self.wfile.write(content[10:])

    def log_message(self, *_):
        pass


def make_project(folder):
    folder.mkdir()
    (folder / ".bazelversion").write_text("8.7.0\r\n")
    (folder / "stack.toml").write_text(
        'version = 1\nname = "p"\n[wheels.w]\ndistribution = "w"\ntarget = "//:w"\n'
    )
    return Workspace(folder)


@pytest.fixture
def needy(tmp_path, monkeypatch):
    """A project that needs Bazel 8.7.0, a machine without it, and a mirror that has it."""
    machine, mirror = Machine(tmp_path, monkeypatch), Mirror(tmp_path / "mirror")
    mirror.release = mirror.folder / "8.7.0" / RELEASE
    machine.bazel(mirror.release, "8.7.0")
    mirror.sum = hashlib.sha256(mirror.release.read_bytes()).hexdigest()
    Path(f"{mirror.release}.sha256").write_text(f"{mirror.sum}  {RELEASE}\n")
    machine.copy = machine.cache / "jaxstack/bazel/8.7.0" / RELEASE
    monkeypatch.setenv("BAZELISK_BASE_URL", f"http://127.0.0.1:{mirror.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield make_project(tmp_path / "project"), machine, mirror
    mirror.gate.set()
    mirror.shutdown()
    mirror.server_close()


def planned(project):
    return project("refresh", "--dry-run").stdout


def list_checksum(project, checksum):
    (project.path / "build/tools").mkdir(parents=True, exist_ok=True)
    (project.path / "build/tools/utils.py").write_text(
        f'A = P(file="{RELEASE}.exe", sha256="{"1" * 64}")\n'
        f'B = P(\n    file="{RELEASE}",\n    sha256=(\n        "{checksum}"\n    ),\n)\n'
    )


def test_bazel_is_downloaded_once_and_again_if_damaged(needy):
    project, machine, mirror = needy
    assert f"{machine.copy}' build" in planned(project)
    assert "cannot find Bazel" in project("doctor", status=1).stdout
    assert (mirror.asked, machine.copy.parent.exists()) == ([], False)
    project("develop")
    machine.bazel(machine.bin / "bazel", "7.7.1")
    project("develop")
    assert mirror.asked == [f"{RELEASE}.sha256", RELEASE]
    assert "# download" not in planned(project)
    machine.copy.write_text("#!/bin/sh\necho bazel 8.7.0\n")
    project("develop")
    assert machine.copy.read_bytes() == mirror.release.read_bytes()


def test_the_checkouts_checksum_outranks_the_mirrors(needy):
    project, machine, mirror = needy
    list_checksum(project, "0" * 64)
    assert "build/tools/utils.py gives 000" in project("develop", status=2).stderr
    assert os.listdir(machine.copy.parent) == ["lock"]
    list_checksum(project, mirror.sum)
    project("develop")
    assert mirror.asked == [RELEASE, RELEASE]


def test_without_a_checksum_nothing_is_taken_and_the_hint_works(needy):
    project, machine, mirror = needy
    machine.bazel(machine.bin / "bazel", "7.7.1")
    checksum = Path(f"{mirror.release}.sha256")
    good = checksum.read_text()
    checksum.write_text("<html>Sign in</html>")
    said = project("develop", status=2).stderr
    assert "asks for 8.7.0" in said
    assert RELEASE not in mirror.asked
    checksum.write_text(good)
    sh("bash", "-c", said.splitlines()[-1])
    (machine.bin / "curl").unlink()
    project("develop")
    assert os.access(machine.copy, os.X_OK)


def test_bazelisks_settings_choose_the_version_the_url_the_login_and_the_checksum(
    needy, tmp_path, monkeypatch
):
    project, machine, mirror = needy
    monkeypatch.delenv("BAZELISK_BASE_URL")
    monkeypatch.setenv("HOME", str(tmp_path))
    (project.path / ".bazelversion").write_text("7.7.1\n")
    url = f"http://127.0.0.1:{mirror.server_port}/%v/bazel-%v-%o-%m%e"
    (project.path / ".bazeliskrc").write_text(f"USE_BAZEL_VERSION=8.7.0\nBAZELISK_FORMAT_URL={url}")
    Path(f"{mirror.release}.sha256").unlink()
    mirror.login = "Basic bWU6d29yZA=="
    assert "401" in project("develop", status=2).stderr
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password word\n")
    wrong = project("develop", env={"BAZELISK_VERIFY_SHA256": "A" * 64}, status=2).stderr
    assert "BAZELISK_VERIFY_SHA256 gives aaa" in wrong
    assert "unchecked" not in project("develop", env={"BAZELISK_VERIFY_SHA256": mirror.sum}).stderr
    assert os.access(machine.copy, os.X_OK)


def test_a_mirror_need_not_have_checksums_but_must_serve_a_program(needy):
    project, machine, mirror = needy
    Path(f"{mirror.release}.sha256").unlink()
    program = mirror.release.read_bytes()
    mirror.release.write_text("<html>Sign in</html>")
    assert "is no program" in project("develop", status=2).stderr
    mirror.release.write_bytes(program)
    assert f"BAZELISK_VERIFY_SHA256={mirror.sum}" in project("develop").stderr
    assert machine.copy.read_bytes() == program


def test_a_killed_download_leaves_no_bazel_and_two_runs_share_one(needy, tmp_path):
    project, machine, mirror = needy
    mirror.gate.clear()
    with project.start("develop") as killed:
        wait_until(lambda: RELEASE in mirror.asked)
        killed.kill()
    assert not machine.copy.exists()
    mirror.asked.clear()
    with project.start("develop") as first:
        wait_until(lambda: RELEASE in mirror.asked)
        with make_project(tmp_path / "other").start("develop") as second:
            assert any("Waiting for process" in line for line in second.stderr)
            mirror.gate.set()
            assert (first.wait(), second.wait()) == (0, 0)
    assert mirror.asked.count(RELEASE) == 1
    assert machine.copy.read_bytes() == mirror.release.read_bytes()


def test_what_the_machine_or_the_user_has_comes_before_a_download(needy):
    project, machine, mirror = needy
    machine.bazel(machine.bin / "bazel", "7.7.1")
    assert "asks for" in project("develop", env={"JAXSTACK_BAZEL_PATH": "bazel"}, status=2).stderr
    project("develop", env={"JAXSTACK_BAZEL_CHECK_VERSION": "false"})
    for name in ("bazel-8.7.0", "bazelisk"):
        machine.bazel(machine.bin / name, "8.7.0")
        project("develop")
        assert f"/{name}' build" in planned(project)
    (project.path / ".bazelversion").write_text("7.4.1\n")
    assert ["asks for 7.4.1" in project("develop").stderr for _ in range(2)] == [True, False]
    assert mirror.asked == []
