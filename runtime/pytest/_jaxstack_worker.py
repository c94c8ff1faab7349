"""Runs the tests that jaxstack hands out, in place of pytest's loop."""

import hashlib
import json
import os
import sys
import time
from typing import Any

import pytest
from _jaxstack_channel import Channel
from _jaxstack_collection import Collection
from _jaxstack_loaded import LoadedFiles
from _jaxstack_options import WorkerOptions
from _jaxstack_outcomes import shorten, summarize
from _jaxstack_remarks import Remarks
from _jaxstack_xdist import WorkerRole

# After this long, the rest of a batch goes back, so that an idle worker can have it.
BATCH_SECONDS = 0.25


def capture_descriptors(config: pytest.Config) -> list[int]:
    """The files that hold a test's output so far, for jaxstack to read after a crash."""
    manager = config.pluginmanager.get_plugin("capturemanager")
    if manager is None or config.option.capture != "fd":
        return []
    manager.resume_global_capture()
    descriptors = [os.dup(1), os.dup(2)]
    manager.suspend_global_capture()
    return descriptors


def options_for_one_test(config: pytest.Config) -> list[str]:
    """The arguments with which plain pytest would run a test as this worker does."""
    words = list(config.invocation_params.args)
    for path in config.option.file_or_dir or []:
        if path in words:
            words.remove(path)
    return [*words, "-n0"] if config.pluginmanager.has_plugin("xdist") else words


class Worker:
    def __init__(
        self, channel: Channel, options: WorkerOptions, collection: Collection, role: WorkerRole
    ) -> None:
        self.channel, self.options, self.collection, self.role = channel, options, collection, role
        self.loaded = LoadedFiles()
        self.remarks = Remarks()
        self.reports: list[pytest.TestReport] = []
        self.items: list[pytest.Item] = []
        self.has_failed = False
        # Tests replace these with mocks.
        self.clock = time.monotonic
        self.serialize = json.JSONEncoder(default=repr, skipkeys=True).encode

    def expected_status(self) -> int:
        """pytest's exit status, unless a plugin changes it."""
        problems = self.collection.problems
        if self.has_failed or any("details" in problem for problem in problems):
            return pytest.ExitCode.TESTS_FAILED
        return pytest.ExitCode.OK if self.items else pytest.ExitCode.NO_TESTS_COLLECTED

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)
        self.has_failed |= report.failed

    def end_fixtures(self, session: pytest.Session, following: pytest.Item | None) -> None:
        """Ends the fixtures that were kept for a test that another worker has taken."""
        try:
            session._setupstate.teardown_exact(following)
        except KeyboardInterrupt:
            raise
        except BaseException:
            error = pytest.ExceptionInfo.from_current()
            details = shorten(str(error.getrepr(style="short")))
            self.channel.send("late", outcome="error", message=error.exconly(), details=details)

    def stand_in_for_next(self, index: int) -> pytest.Item:
        """A test of another file, so that the fixtures of the session stay."""
        own = self.items[index]
        return next((i for i in (self.items[0], self.items[-1]) if i.path != own.path), own)

    def forget_output(self, item: pytest.Item, result: dict[str, Any]) -> None:
        """pytest keeps every report to the end, and jaxstack already has the text."""
        item._report_sections.clear()
        for report in self.reports:
            report.sections = []
            if report.failed:
                report.longrepr = result["message"].partition("\n")[0]
        if terminal := item.config.pluginmanager.get_plugin("terminalreporter"):
            terminal.stats.pop("", None)

    def run_test(self, item: pytest.Item, following: pytest.Item | None) -> dict[str, Any]:
        config = item.config
        self.reports = []
        start = self.clock()
        config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        result = summarize(self.reports) | {"seconds": self.clock() - start}
        result |= self.remarks.take(config)
        if item.user_properties:
            result["properties"] = [[str(key), str(value)] for key, value in item.user_properties]
        if self.options.has_reporter or self.role.has_controller:
            result["reports"] = self.serialize(
                [
                    config.hook.pytest_report_to_serializable(config=config, report=report)
                    for report in self.reports
                ]
            )
        self.forget_output(item, result)
        return result

    def run_batch(self, session: pytest.Session, order: dict[str, Any]) -> None:
        batch = [self.items[index] for index in order["tests"]]
        then: pytest.Item | None = None
        if order["then"] >= 0:
            then = self.items[order["then"]]
        elif not order["is_last"]:
            then = self.stand_in_for_next(order["tests"][-1])
        self.end_fixtures(session, batch[0])
        self.channel.send("begin")
        began = self.clock()
        for item, following in zip(batch, [*batch[1:], then], strict=True):
            result = self.run_test(item, following)
            self.channel.send("result", loaded=self.loaded.new(), **result)
            if reason := session.shouldfail or session.shouldstop:
                raise session.Interrupted(str(reason))
            if self.clock() - began > BATCH_SECONDS or result["outcome"] in ("failed", "error"):
                break
        self.channel.send("idle")

    def announce(self, session: pytest.Session) -> None:
        settings = self.options.settings
        listing = self.collection.listing(self.options.dist)
        text = self.channel.encode(listing).encode(errors="replace")
        digest = hashlib.sha256(text).hexdigest()
        path = os.path.join(settings["scratch"], f"{settings['name']}.tests")
        with open(path, "wb") as file:
            file.write(text)
        self.channel.send(
            "ready",
            root=str(session.config.rootpath),
            digest=digest,
            problems=self.collection.problems,
            pid=self.channel.pid,
            captures=capture_descriptors(session.config),
            loaded=[*self.loaded.new(), str(session.config.inipath or ""), *self.collection.names],
            has_reporter=self.options.has_reporter,
            import_path=[os.path.abspath(folder) for folder in sys.path],
            options=options_for_one_test(session.config),
            identity=self.options.identity,
            last_failed=self.options.take_last_failed(session.config),
            **self.options.taken_over,
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.items = list(session.items)
        self.announce(session)
        try:
            while (order := self.channel.receive())["order"] == "run":
                self.run_batch(session, order)
        except (pytest.exit.Exception, KeyboardInterrupt) as stop:
            self.channel.send(
                "stop",
                message=str(stop) or type(stop).__name__,
                is_in_test=not isinstance(stop, session.Interrupted),
                is_success=getattr(stop, "returncode", None) == 0,
            )
            raise
        self.end_fixtures(session, None)
        self.channel.send("left")
        return True
