"""Says what a shard's pytest was asked and what it runs on, in the same way on every machine."""

import hashlib
import json
import os
import sys
from typing import Any

import pytest

# Where things are read and written, how they are shown, and how many processes xdist would use.
MAY_DIFFER = {
    *("file_or_dir", "rootdir", "inifilename", "basetemp", "xmlpath", "junitprefix", "htmlpath"),
    *("report_log", "json_report_file", "cov_report", "log_file", "metadata", "verbose", "color"),
    *("durations", "numprocesses", "maxprocesses", "testrunuid"),
}
INSTALLERS = ("pip", "setuptools", "uv", "wheel")


def plain(value: Any) -> Any:
    if isinstance(value, (set, frozenset)):
        return sorted(map(str, value))
    text = str(value)
    return type(value).__name__ if " at 0x" in text else text


def describe_options(config: pytest.Config) -> dict[str, str]:
    """From the command, PYTEST_ADDOPTS and the ini file alike. Values may be secret."""
    root = json.dumps(str(config.rootpath))[1:-1]
    digests = {}
    for name, value in vars(config.option).items():
        if name not in MAY_DIFFER:
            text = json.dumps(value, default=plain, skipkeys=True).replace(root, "")
            digests[f"pytest's option `{name}`"] = hashlib.sha256(text.encode()).hexdigest()[:16]
    return digests


def describe_packages() -> dict[str, str]:
    versions = {"the version of Python": "{}.{}.{}".format(*sys.version_info)}
    for folder in sys.path:
        for entry in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
            name, _, version = entry.removesuffix(".dist-info").lower().partition("-")
            if entry.endswith(".dist-info") and name not in INSTALLERS:
                versions.setdefault(f"the package {name}", version)
    return versions
