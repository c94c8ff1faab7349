"""An upstream, a fork of it, and a stand-in for GitHub's server."""

import shutil
import tempfile
from pathlib import Path

from github import TOKEN, GitHub
from support import Workspace, sh

LINES = [f"this is line {number} of the file\n" for number in range(30)]


def text(**changed):
    """The usual content, with `l3="x"` for another line 3."""
    return "".join(
        f"{changed[f'l{i}']}\n" if f"l{i}" in changed else line for i, line in enumerate(LINES)
    )


def contents(folder):
    """Every file below it, git's own included."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class Repository(Workspace):
    def commit(self, message, author="Test", **files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(content)
        self.git("add", "--all")
        self.git(
            "commit", "--quiet", "--allow-empty", f"--author={author} <a@invalid>", "-m", message
        )
        return self.git("rev-parse", "HEAD")

    def rev(self, name):
        return self.git("rev-parse", name)

    def show(self, name):
        return self.git("show", name) + "\n"


class World:
    """`fork` is what GitHub holds, `clone` the user's, and `other` everybody else's."""

    def __init__(self, root, monkeypatch):
        self.root = root
        self.sockets = Path(tempfile.mkdtemp())
        self.github = GitHub(self.sockets / "gh.sock")
        (self.sockets / "config.yml").write_text(f"http_unix_socket: {self.sockets}/gh.sock\n")
        (root / "gitconfig").write_text(
            "[user]\nname = Test\nemail = test@invalid\n[init]\ndefaultBranch = main\n"
            '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
            f'[url "{root.as_uri()}/"]\ninsteadOf = https://github.com/\n'
        )
        variables = {"GH_CONFIG_DIR": self.sockets, "GH_TOKEN": TOKEN, "GH_NO_UPDATE_NOTIFIER": 1}
        for name, value in (variables | {"GIT_CONFIG_GLOBAL": root / "gitconfig"}).items():
            monkeypatch.setenv(name, str(value))
        self.upstream = self.start("jax-ml/origin")
        self.upstream.commit("Start", a=text(), b=text())
        self.fork = Repository(root / "ROCm/fork")
        sh("git", "clone", "--quiet", "--bare", self.upstream.path, self.fork.path)
        self.other = self.new_clone("other")
        self.other.git("switch", "--quiet", "--create", "rocm-main")
        self.push(self.other.commit("Carry a change", a=text(l3="ours")), "rocm-main")
        self.clone = self.new_clone("a clone")

    def start(self, name):
        sh("git", "init", "--quiet", self.root / name)
        return Repository(self.root / name)

    def new_clone(self, name, *options):
        sh("git", "clone", "--quiet", *options, "https://github.com/ROCm/fork", self.root / name)
        return Repository(self.root / name)

    def push(self, commit, *refs):
        full = [ref if ref.startswith("refs/") else f"refs/heads/{ref}" for ref in refs]
        for ref in full:
            before = self.fork.git("for-each-ref", "--format=%(objectname)", ref)
            if before and self.other.git("rev-list", "-1", before, f"^{commit}"):
                self.github.forced_pushes.append({"ref": ref, "before": before, "after": commit})
        self.other.git("push", "--quiet", "--force", "origin", *(f"{commit}:{ref}" for ref in full))
        return commit

    def at(self, branch):
        """The other clone, at a branch of the fork."""
        self.other.git("fetch", "--quiet", "origin")
        self.other.git("switch", "--quiet", "--detach", f"origin/{branch}")
        return self.other

    def close(self):
        self.github.shutdown()
        self.github.server_close()
        shutil.rmtree(self.sockets)
