"""Checks an image against its wheelhouse: `FOLDER WHEELS`, the second being JSON.

Each wheel that fits this Python must be installed file for file, and its modules must import.
"""

import base64
import csv
import hashlib
import importlib
import importlib.metadata
import json
import sys
import sysconfig
import zipfile
from pathlib import Path


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return "sha256=" + base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()


def check_files(wheel: Path, distribution: str) -> None:
    installed = importlib.metadata.distribution(distribution)
    with zipfile.ZipFile(wheel) as archive:
        (record,) = (
            n for n in archive.namelist() if n.count("/") == 1 and n.endswith("-info/RECORD")
        )
        rows = [row for row in csv.reader(archive.read(record).decode().splitlines()) if row]
    for name, digest, _ in rows:
        path = Path(str(installed.locate_file(name)))
        moved = name.split("/")[0].endswith(".data")
        if (
            digest.startswith("sha256=")
            and not moved
            and (not path.is_file() or digest_of(path) != digest)
        ):
            sys.exit(f"{path} is not the file of {wheel.name}")


python = "{}.{}".format(*sys.version_info) + (
    "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
)
fitting = [wheel for wheel in json.loads(sys.argv[2]) if python in wheel["pythons"]]
for wheel in fitting:
    check_files(Path(sys.argv[1], wheel["file"]), wheel["distribution"])
for wheel in fitting:
    for module in wheel["modules"]:
        importlib.import_module(module)
print(f"checked {python}" if fitting else f"unfit {python}")
