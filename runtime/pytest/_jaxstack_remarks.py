"""Gathers what pytest keeps for the end of its run: warnings, and the suite's properties."""

import os
import warnings
from collections.abc import Callable
from typing import Any

import pytest

MOST_WARNINGS = 20
LONGEST_WARNING = 300


class Remarks:
    """Each remark travels with the next result, so that it outlasts a crash and a merge."""

    def __init__(self) -> None:
        self.warnings: dict[str, None] = {}
        self.properties: list[list[str]] = []
        self.folder = os.getcwd() + os.sep

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        place = f"{warning_message.filename.removeprefix(self.folder)}:{warning_message.lineno}"
        text = str(warning_message.message).strip().partition("\n")[0][:LONGEST_WARNING]
        stage = "" if when == "runtest" else " (while collecting)"
        self.warnings[f"{place}: {warning_message.category.__name__}: {text}{stage}"] = None

    @pytest.fixture(scope="session")
    def record_testsuite_property(self) -> Callable[[str, object], None]:
        """pytest's own does nothing unless that process writes the JUnit file."""

        def record(name: str, value: object) -> None:
            if not isinstance(name, str):
                raise TypeError(
                    f"name parameter needs to be a string, but {type(name).__name__} given"
                )
            self.properties.append([name, str(value)])

        return record

    def take(self, config: pytest.Config) -> dict[str, Any]:
        taken: dict[str, Any] = {}
        if self.warnings and not getattr(config.option, "disable_warnings", False):
            taken["warnings"] = list(self.warnings)[-MOST_WARNINGS:]
        if self.properties:
            taken["suite_properties"] = self.properties
        self.warnings, self.properties = {}, []
        return taken
