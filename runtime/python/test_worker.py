"""A pytest process that runs what jaxstack hands it: `SETTINGS PYTEST_ARGUMENT...`.

It talks in lines of JSON on descriptor 3. It lists the test files without importing them, and
imports one only when told to.
"""

import faulthandler
import json
import os
import signal
import sys
import time
from collections.abc import Generator
from typing import Any

LONGEST_TEXT = 64 << 10
# After this long, the rest of a batch goes back, so that an idle worker can have it.
BATCH_SECONDS = 0.25

if __name__ == "__main__":
    # Tests may close or reuse the low descriptors, and their children must not inherit ours.
    CHANNEL, LOG = os.dup(3), os.dup(2)
    os.close(3)
    faulthandler.enable(LOG)
    faulthandler.register(signal.SIGRTMAX - 1, LOG)
    sys.path[0] = os.getcwd()

import pytest  # noqa: E402 - a crash in this import needs its stack too


def shorten(text: str) -> str:
    half = LONGEST_TEXT // 2
    return text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def summarize(reports: list[Any]) -> dict[str, Any]:
    """One outcome for the reports of a test's phases and subtests, or of a collector."""
    failures = [report for report in reports if report.failed]
    if failures:
        first = failures[0]
        crash = getattr(first.longrepr, "reprcrash", None)
        text = "\n\n".join(report.longreprtext for report in failures)
        sections = dict(section for report in reports for section in report.sections)
        return {
            "outcome": "failed" if first.when == "call" else "error",
            "message": (crash.message if crash else text.strip().rpartition("\n")[2])[:1000],
            "details": shorten(text),
            "output": shorten(
                "".join(f"--- {title}\n{body}\n" for title, body in sections.items())
            ),
        }
    # A test's own report follows those of its subtests.
    last = [report for report in reports if report.when != "teardown"][-1]
    if hasattr(last, "wasxfail"):
        return {"outcome": "xfailed" if last.skipped else "xpassed", "message": last.wasxfail}
    if last.skipped:
        reason = last.longrepr[2] if isinstance(last.longrepr, tuple) else str(last.longrepr)
        return {"outcome": "skipped", "message": reason.removeprefix("Skipped: ")[:1000]}
    return {"outcome": "flaky" if any(r.outcome == "rerun" for r in reports) else "passed"}


class Worker:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.pid = os.getpid()
        self.listing = True
        self.collectors: dict[str, list[pytest.File]] = {}
        self.names: dict[str, str] = {}
        self.selectors: dict[str, list[str]] = {}
        self.items: dict[str, list[pytest.Item]] = {}
        self.problems: list[dict[str, Any]] = []
        self.reports: list[pytest.TestReport] = []
        self.taken_over: dict[str, Any] = {}
        # Tests replace these with mocks.
        self.write, self.seek, self.getpid, self.clock = (
            os.write,
            os.lseek,
            os.getpid,
            time.monotonic,
        )
        self.encode, self.decode = json.JSONEncoder(ensure_ascii=False).encode, json.loads

    def send(self, event: str, **fields: Any) -> None:
        if self.getpid() != self.pid:
            # A test has forked, and its child has come back into pytest.
            os._exit(0)
        fields |= {"event": event, "log": self.seek(LOG, 0, os.SEEK_CUR)}
        data = (self.encode(fields) + "\n").encode(errors="replace")
        while data:
            data = data[self.write(CHANNEL, data) :]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        option = config.option
        if option.collectonly:
            raise pytest.UsageError("--collect-only runs no test; give it to pytest itself")
        # What concerns the whole run is jaxstack's to do.
        self.taken_over = {
            "maxfail": option.maxfail or 0,
            "junit": getattr(option, "xmlpath", "") or "",
        }
        option.maxfail, option.xmlpath = 0, None
        option.numprocesses, option.dist, option.distload, option.tx = None, "no", False, []
        if option.basetemp:
            os.makedirs(option.basetemp, exist_ok=True)
            option.basetemp = os.path.join(option.basetemp, self.settings["name"])
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        # pytest would import a file to find the test that an argument names.
        arguments = [argument.partition("::") for argument in session.config.args]
        whole = [os.path.abspath(path) for path, _, selector in arguments if not selector]
        for path, _, selector in arguments:
            full = os.path.abspath(path)
            if selector and not any(os.path.commonpath([full, other]) == other for other in whole):
                self.selectors.setdefault(full, []).append(selector)
        session.config.args = list(dict.fromkeys(path for path, _, _ in arguments))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if not self.listing or isinstance(collector, pytest.Session):
            return None
        path = str(collector.path)
        if isinstance(collector, pytest.File) and not isinstance(collector, pytest.Package):
            # A file outside the root folder has no name of its own, or another's.
            if path not in self.names:
                unnamed = collector.nodeid in ("", ".") or collector.nodeid in self.collectors
                self.names[path] = path if unnamed else collector.nodeid
            self.collectors.setdefault(self.names[path], []).append(collector)
        elif path not in self.settings["avoid"]:
            self.send("folder", id=collector.nodeid, path=path)
            return None
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.problems.append({"id": report.nodeid, **summarize([report])})

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    def collect(self, session: pytest.Session, name: str) -> list[pytest.Item]:
        self.problems = []
        collectors = self.collectors.get(name, [])
        items = [item for collector in collectors for item in session.genitems(collector)]
        if selectors := self.selectors.get(str(collectors[0].path) if collectors else ""):

            def selects(selector: str, item: pytest.Item) -> bool:
                own = item.nodeid.partition("::")[2]
                return own == selector or own.startswith((f"{selector}::", f"{selector}["))

            for selector in selectors if not self.problems else []:
                if not any(selects(selector, item) for item in items):
                    self.problems.append(
                        {"id": f"{name}::{selector}", "outcome": "error", "message": "no such test"}
                    )
            items = [item for item in items if any(selects(s, item) for s in selectors)]
        session.config.hook.pytest_collection_modifyitems(
            session=session, config=session.config, items=items
        )
        session.items = items
        session.testscollected += len(items)
        return items

    def settle(self, session: pytest.Session, following: Any) -> None:
        """Ends the fixtures that were kept for a test that another worker has taken."""
        try:
            session._setupstate.teardown_exact(following)
        except KeyboardInterrupt:
            raise
        except BaseException:
            error = pytest.ExceptionInfo.from_current()
            self.send(
                "late",
                outcome="error",
                message=error.exconly(),
                details=shorten(str(error.getrepr(style="short"))),
            )

    def run(self, session: pytest.Session, order: dict[str, Any]) -> None:
        items = self.items[order["file"]]
        batch = [items[index] for index in order["tests"]]
        # Without a next test, the fixtures of the file's folder and of the session stay.
        then = (
            items[order["then"]] if order["then"] >= 0 else self.collectors[order["file"]][0].parent
        )
        self.settle(session, batch[0])
        self.send("begin")
        began = self.clock()
        for item, following in zip(batch, [*batch[1:], then], strict=True):
            self.reports = []
            start = self.clock()
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            result = (
                summarize(self.reports)
                if self.reports
                else {"outcome": "skipped", "message": "a plugin did not run it"}
            )
            self.send("result", seconds=self.clock() - start, **result)
            if self.clock() - began > BATCH_SECONDS or result["outcome"] in ("failed", "error"):
                break
        self.send("idle")

    def captures(self, config: pytest.Config) -> list[int]:
        """The files that hold a test's output so far, for jaxstack to read after a crash."""
        manager = config.pluginmanager.get_plugin("capturemanager")
        if manager is None or config.option.capture != "fd":
            return []
        manager.resume_global_capture()
        descriptors = [os.dup(1), os.dup(2)]
        manager.suspend_global_capture()
        return descriptors

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.listing = False
        files = [[name, str(collectors[0].path)] for name, collectors in self.collectors.items()]
        root = str(session.config.rootpath)
        self.send(
            "ready",
            root=root,
            files=files,
            problems=self.problems,
            pid=self.pid,
            captures=self.captures(session.config),
            **self.taken_over,
        )
        with os.fdopen(CHANNEL, "rb", closefd=False) as orders:
            for order in map(self.decode, orders):
                if order["order"] == "run":
                    self.run(session, order)
                elif order["order"] == "collect":
                    name = order["file"]
                    self.settle(
                        session,
                        self.collectors[name][0].parent if name in self.collectors else session,
                    )
                    self.send("begin")
                    self.items[name] = items = self.collect(session, name)
                    tests = [
                        [
                            item.nodeid.partition("::")[2] or item.name,
                            sorted({mark.name for mark in item.iter_markers()}),
                        ]
                        for item in items
                    ]
                    self.send("collected", tests=tests, problems=self.problems)
                else:
                    self.settle(session, None)
                    self.send("settled")
                    break
        return True


if __name__ == "__main__":
    worker = Worker(json.loads(sys.argv[1]))
    sys.argv = ["pytest", *sys.argv[2:]]
    sys.exit(pytest.main(plugins=[worker]))
