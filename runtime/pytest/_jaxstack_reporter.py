"""Replays a finished run to the plugins that report on it: coverage, HTML, JSON and the log."""

import json
import os
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from _jaxstack_options import turn_off_xdist

# Around the part of the output that jaxstack shows.
FENCE = "\x1e"
PASSES = ("passed", "flaky", "xpassed")
SKIPS = ("skipped", "xfailed")


def made_up_reports(result: dict[str, Any]) -> Iterator[Any]:
    """For a result that pytest did not live to report, or that is no test's."""
    name, outcome = result["id"], result["outcome"]
    text: Any = "\n".join(result.get(key, "") for key in ("message", "details", "output")).strip()
    own: Any = "passed" if outcome in PASSES else "skipped" if outcome in SKIPS else "failed"
    if own == "skipped":
        text = (result["file"], 0, text)
    if result["file"] and "::" not in name:
        yield pytest.CollectReport(name, own, text, [])
        return
    for when in ("setup", "call", "teardown"):
        is_call = when == "call"
        yield pytest.TestReport(
            name,
            (result["file"], 0, name),
            {},
            own if is_call else "passed",
            text if is_call and own != "passed" else None,
            when,
            duration=result["seconds"] if is_call else 0,
        )


def note_earlier_attempts(report: Any, result: dict[str, Any]) -> None:
    """pytest's own reports are those of the last attempt alone."""
    if earlier := ", ".join(result.get("earlier", [])):
        report.user_properties.append(("earlier", earlier))
        if report.when == "call":
            text = f"{result.get('message', '')}\n{result.get('details', '')}"
            report.sections.append((f"Earlier attempts: {earlier}", text))


class Reporter:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.journal, self.scratch = Path(settings["journal"]), Path(settings["scratch"])
        # Where each test's last result starts in the journal.
        self.offsets: dict[str, int] = {}

    def index_journal(self) -> None:
        offset = 0
        with self.journal.open("rb") as lines:
            for line in lines:
                if line.endswith(b"}\n") and "outcome" in (entry := self.parse(line)):
                    self.offsets[entry["id"]] = offset
                offset += len(line)

    @staticmethod
    def parse(line: bytes) -> dict[str, Any]:
        try:
            entry: dict[str, Any] = json.loads(line)
        except ValueError:
            # A kill has cut it short.
            return {}
        return entry

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        turn_off_xdist(early_config.known_args_namespace)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        turn_off_xdist(config.option)
        config.option.maxfail, config.option.xmlpath = 0, None
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        self.index_journal()
        session.testscollected = sum("::" in name for name in self.offsets)
        for plugin in session.config.pluginmanager.get_plugins():
            # It takes the number of tests from the items, which only an import would give us.
            if type(plugin).__module__.startswith("pytest_html."):
                plugin.pytest_collection_finish(
                    SimpleNamespace(items=range(session.testscollected))
                )
        return True

    def hand_over_coverage(self, config: pytest.Config) -> None:
        """pytest-cov combines the files that lie beside its own."""
        controller = getattr(config.pluginmanager.get_plugin("_cov"), "cov_controller", None)
        for data in self.scratch.glob("*.coverage") if controller else []:
            own = controller.combining_cov.config.data_file  # type: ignore[union-attr]
            shutil.copyfile(data, f"{own}.{os.getpid()}.{data.stem}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config = session.config
        self.hand_over_coverage(config)
        with self.journal.open("rb") as lines:
            for offset in self.offsets.values():
                lines.seek(offset)
                result = self.parse(lines.readline())
                reports = [
                    config.hook.pytest_report_from_serializable(config=config, data=data)
                    for data in json.loads(result.get("reports", "[]"))
                ]
                for report in reports or made_up_reports(result):
                    if isinstance(report, pytest.CollectReport):
                        config.hook.pytest_collectreport(report=report)
                    else:
                        note_earlier_attempts(report, result)
                        config.hook.pytest_runtest_logreport(report=report)
        return True

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        terminalreporter.write(FENCE, flush=True)
        yield
        terminalreporter.write(FENCE, flush=True)
