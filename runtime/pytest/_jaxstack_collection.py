"""Watches pytest's own collection, so that jaxstack knows whom to blame and what there is."""

import os
import sys
from collections.abc import Generator
from typing import Any

import pytest
from _jaxstack_channel import Channel, valid_text
from _jaxstack_outcomes import summarize

NO_SUCH_TEST = "no such test"


def plugin_reruns(item: pytest.Item) -> int:
    """How often pytest-rerunfailures would run it again."""
    plugin = sys.modules.get("pytest_rerunfailures")
    if plugin is None or not item.config.pluginmanager.is_registered(plugin):
        return 0
    count = plugin.get_reruns_count(item)
    return count if isinstance(count, int) else 0


class Collection:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.session: Any = None
        self.names: dict[str, str] = {}  # Of files, by path.
        self.taken: set[str] = set()
        self.current = ""
        self.left_out: set[str] = set()
        self.problems: list[dict[str, Any]] = []
        # What pytest has come upon in files, and the ids of the files and classes that it saw into.
        self.met: list[Any] = []
        self.opened: set[str] = set()
        self.is_over = False

    def name_of(self, node: Any) -> str:
        """The name of a node's file. One outside the root folder has none, or another's."""
        path = str(node.path)
        if path not in self.names:
            name = node.nodeid.partition("::")[0]
            self.names[path] = valid_text(path if name in ("", ".") or name in self.taken else name)
            self.taken.add(name)
        return self.names[path]

    def id_of(self, node: Any) -> str:
        inner = valid_text(node.nodeid.partition("::")[2])
        is_item = isinstance(node, pytest.Item)
        return self.name_of(node) + (f"::{inner or node.name}" if inner or is_item else "")

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if self.is_over or isinstance(collector, pytest.Session):
            return None
        path = str(collector.path)
        if path != self.current:
            self.current = path
            # In pytest 7, a package's path is its __init__.py.
            is_file = not os.path.isdir(path) and not isinstance(collector, pytest.Package)
            name = self.name_of(collector) if is_file else valid_text(collector.nodeid or path)
            self.channel.send("enter", name=name, path=valid_text(path), is_file=is_file)
            if not self.channel.receive()["collect"]:
                self.left_out.add(path)
        if path in self.left_out:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    def note_unmatched_arguments(self) -> None:
        """pytest would run nothing because of these. We run the rest, and fail."""
        for argument, collectors in self.session._notfound:
            path, _, selector = argument.partition("::")
            name = self.names.get(path, "")
            is_broken = any(problem["file"] == name for problem in self.problems)
            if any(str(c.path) in self.left_out for c in collectors) or (name and is_broken):
                continue
            self.problems.append(
                {
                    "id": valid_text(f"{name}::{selector}" if name else argument),
                    "file": name,
                    "outcome": "error",
                    "message": NO_SUCH_TEST,
                }
            )
        self.session._notfound.clear()

    @pytest.hookimpl(hookwrapper=True, specname="pytest_make_collect_report")
    def pytest_note_problem(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is not None:
            return
        report = outcome.get_result()
        is_file = not os.path.isdir(collector.path)
        if report.passed:
            # With its own --lf, pytest hides tests from us.
            is_seen = str(collector.path) not in self.left_out and not collector.config.getoption(
                "lf", False
            )
            if is_file and is_seen and not isinstance(collector, pytest.Package):
                self.opened.add(self.id_of(collector))
                self.met += report.result
            return
        self.problems.append(
            {
                "id": self.id_of(collector) if is_file else valid_text(collector.nodeid or "."),
                "file": self.name_of(collector) if is_file else "",
                **summarize([report]),
            }
        )

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.nodeid == self.session.nodeid:
            self.note_unmatched_arguments()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self) -> Generator[None, None, None]:
        self.is_over = True
        self.channel.send("collected")
        yield

    def listing(self, dist: str) -> dict[str, Any]:
        """Each test is its id, file, markers, the group that it stays with, and its reruns."""

        def group(item: pytest.Item) -> str:
            if mark := item.get_closest_marker("xdist_group"):
                return f"@{mark.args[0] if mark.args else mark.kwargs.get('name', 'default')}"
            if dist == "loadscope":
                return self.id_of(item.parent)
            return self.name_of(item) if dist == "loadfile" else ""

        tests = [
            [
                self.id_of(i),
                self.name_of(i),
                sorted({m.name for m in i.iter_markers()}),
                group(i),
                plugin_reruns(i),
            ]
            for i in self.session.items
        ]
        files = [[name, valid_text(path)] for path, name in self.names.items()]
        passed_over = (
            set(map(self.id_of, self.met)) - self.opened - set(map(self.id_of, self.session.items))
        )
        passed_over |= {p["id"] for p in self.problems if p["message"] != NO_SUCH_TEST}
        self.met = []
        return {
            "files": files,
            "tests": tests,
            "imported": sorted(self.opened & set(self.names.values())),
            "passed_over": sorted(passed_over),
        }
