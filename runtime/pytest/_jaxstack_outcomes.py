"""Turns pytest's reports into the one result that jaxstack keeps for a test."""

from typing import Any

LONGEST_TEXT = 64 << 10
LONGEST_MESSAGE = 1000


def shorten(text: str) -> str:
    half = LONGEST_TEXT // 2
    return text if len(text) <= LONGEST_TEXT else f"{text[:half]}\n[...]\n{text[-half:]}"


def subtest_title(report: Any) -> str:
    """A subtest's name and parameters, which its traceback lacks."""
    return f"Subtest {report.head_line}\n" if hasattr(report, "context") else ""


def describe_failure(reports: list[Any], failures: list[Any]) -> dict[str, Any]:
    crash = getattr(failures[0].longrepr, "reprcrash", None)
    text = "\n\n".join(subtest_title(report) + report.longreprtext for report in failures)
    sections = dict(section for report in reports for section in report.sections)
    message = crash.message if crash else text.strip().rpartition("\n")[2]
    return {
        "outcome": "failed" if failures[0].when == "call" else "error",
        "message": message[:LONGEST_MESSAGE],
        "details": shorten(text),
        "output": shorten("".join(f"--- {title}\n{body}\n" for title, body in sections.items())),
    }


def summarize(reports: list[Any]) -> dict[str, Any]:
    """One outcome for the reports of a test's phases and subtests, or of a collector."""
    if failures := [report for report in reports if report.failed]:
        return describe_failure(reports, failures)
    # A test's own report follows those of its subtests.
    own = [report for report in reports if report.when != "teardown"]
    if not own:
        return {"outcome": "skipped", "message": "a plugin did not run it"}
    last = own[-1]
    if hasattr(last, "wasxfail"):
        return {"outcome": "xfailed" if last.skipped else "xpassed", "message": str(last.wasxfail)}
    if last.skipped:
        reason = last.longrepr[2] if isinstance(last.longrepr, tuple) else str(last.longrepr)
        return {"outcome": "skipped", "message": reason.removeprefix("Skipped: ")[:LONGEST_MESSAGE]}
    # pytest-rerunfailures marks the attempts that it repeats.
    if repeated := [report for report in reports if report.outcome == "rerun"]:
        earlier = ["failed" if report.when == "call" else "error" for report in repeated]
        story = {"outcome": "flaky", "earlier": earlier, "attempts": len(earlier) + 1}
        return describe_failure(repeated, repeated) | story
    return {"outcome": "passed"}
