"""Takes from a worker the options that concern the whole run."""

import os
from collections.abc import Generator
from typing import Any

import pytest
from _jaxstack_identity import describe_options, describe_packages

# Where pytest-html and pytest-reportlog write.
REPORT_PATHS = ("htmlpath", "report_log")


def turn_off_xdist(option: Any) -> None:
    option.numprocesses, option.dist, option.distload, option.tx = None, "no", False, []


def measures_coverage(option: Any) -> bool:
    return bool(getattr(option, "cov_source", None)) and not option.no_cov


class WorkerOptions:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.taken_over: dict[str, Any] = {}
        self.dist = ""
        self.identity: dict[str, str] = {}
        # Whether a plugin reports on the whole run, and so needs every worker's reports.
        self.has_reporter = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config
    ) -> Generator[None, None, None]:
        # pytest-cov starts here, and keeps these options.
        option = early_config.known_args_namespace
        turn_off_xdist(option)
        if measures_coverage(option):
            if self.settings["resumes"]:
                raise pytest.UsageError(
                    "the coverage of an interrupted run is lost; leave out --resume or --cov"
                )
            self.has_reporter = True
            os.environ["COVERAGE_FILE"] = os.path.join(
                self.settings["scratch"], f"{self.settings['name']}.coverage"
            )
            option.cov_report, option.cov_fail_under, option.cov_append = {"": None}, 0, False
        yield

    def refuse_what_cannot_work(self, option: Any) -> None:
        if option.collectonly:
            raise pytest.UsageError("--collect-only runs no test; give it to pytest itself")
        if getattr(option, "usepdb", False) or getattr(option, "trace", False):
            raise pytest.UsageError("workers have no terminal for pdb; use pytest itself")
        steps = getattr(option, "stepwise", False) or getattr(option, "stepwise_skip", False)
        if steps and self.settings["workers"] > 1:
            raise pytest.UsageError("--stepwise needs --jobs=1; or use --last-failed")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        option = config.option
        self.refuse_what_cannot_work(option)
        if self.settings.get("is_shard"):
            self.identity = describe_options(config) | describe_packages()
        junit = os.path.expandvars(getattr(option, "xmlpath", "") or "")
        self.taken_over = {"maxfail": option.maxfail or 0, "junit": os.path.expanduser(junit)}
        option.maxfail, option.xmlpath = 0, None
        self.dist = getattr(option, "dist", "")
        turn_off_xdist(option)
        for name in REPORT_PATHS:
            self.has_reporter |= bool(getattr(option, name, None))
            setattr(option, name, None)
        if getattr(option, "json_report", False):
            self.has_reporter, option.json_report_file = True, None
        yield

    def take_last_failed(self, config: pytest.Config) -> str:
        """The file of `pytest --lf`, which each worker would overwrite with its own share."""
        if not config.pluginmanager.has_plugin("lfplugin"):
            return ""
        config.pluginmanager.unregister(name="lfplugin")
        return str(config.cache._getvaluepath("cache/lastfailed"))
