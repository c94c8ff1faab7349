"""Writes a reproducible wheel. Its name, version and tag come from the output's file name."""

import argparse
import base64
import csv
import hashlib
import io
import zipfile
from pathlib import Path
from typing import BinaryIO

CHUNK = 1 << 20


def add(wheel: zipfile.ZipFile, name: str, content: BinaryIO) -> tuple[str, str, int]:
    """Adds one member and returns its RECORD row."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    member.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
    member.file_size = content.seek(0, io.SEEK_END)
    content.seek(0)
    digest = hashlib.sha256()
    with wheel.open(member, "w") as out:
        while chunk := content.read(CHUNK):
            digest.update(chunk)
            out.write(chunk)
    encoded = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
    return name, f"sha256={encoded}", member.file_size


def pack(output: Path, files: list[list[str]], requires: list[str]) -> None:
    name, version, tag = output.stem.split("-", 2)
    info = f"{name}-{version}.dist-info"
    described = {
        "METADATA": ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        + [f"Requires-Dist: {requirement}" for requirement in requires],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: false", f"Tag: {tag}"],
    }
    with zipfile.ZipFile(output, "w") as wheel:
        rows = []
        for member, path in sorted(files):
            with open(path, "rb") as content:
                rows.append(add(wheel, member, content))
        for member, lines in described.items():
            text = "".join(f"{line}\n" for line in lines)
            rows.append(add(wheel, f"{info}/{member}", io.BytesIO(text.encode())))
        record = io.StringIO()
        csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
        add(wheel, f"{info}/RECORD", io.BytesIO(record.getvalue().encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--file", nargs=2, action="append", metavar=("MEMBER", "PATH"), default=[])
    parser.add_argument("--requires", action="append", default=[])
    args = parser.parse_args()
    pack(args.output, args.file, args.requires)


if __name__ == "__main__":
    main()
