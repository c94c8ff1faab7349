"""A project with no Bazel, whose wheel was linked by hand and whose commands are in a database."""

import json
import tempfile
from pathlib import Path

from wheel.wheelfile import WheelFile

from stacks import commit_all
from support import Workspace, replace, sh

RECIPE = """\
version = 1
name = "calc"
[wheels.calc]
distribution = "calc"
payload = ["calc/*.so"]
"""

SETTINGS = """\
version = 1
[prebuilt]
wheels = ["../published/calc-1.0-py3-none-any.whl"]
commit = "HEAD"
compile_commands = "compile_commands.json"
"""

SOURCES = {
    "calc.h": "#pragma once\nconstexpr int kTen = 10;\nint part();\n",
    "part.cc": '#include "calc.h"\nint part() { return 1; }\n',
    "main.cc": '#include "calc.h"\n'
    'extern "C" [[gnu::visibility("default")]] int value() { return part() + kTen; }\n',
}

PACKAGE = """\
import ctypes, pathlib
value = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libcalc.so"))).value
"""

FLAGS = ["-O2", "-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections"]


def write_wheel(folder, name, version, files, requires=()):
    """`files` has text or bytes, by path in the wheel."""
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    metadata += [f"Requires-Dist: {requirement}\n" for requirement in requires]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for member, content in files.items():
            wheel.writestr(member, content)
        wheel.writestr(f"{info}/METADATA", "".join(metadata))
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n"
        )
    return path


class PrebuiltProject(Workspace):
    """`calc.value()` is 11 as published. The wheels are in `published`, beside the project."""

    @classmethod
    def create(cls, parent, sources=SOURCES, compiler="clang++", flags=FLAGS, link_flags=()):
        project = cls(parent / "a project")
        project.published, project.link_flags = parent / "published", link_flags
        sh("git", "init", "--quiet", project.path)
        ignored = ".venv\njaxstack.toml\ncompile_commands.json\n"
        project.write({**sources, "stack.toml": RECIPE, ".gitignore": ignored})
        project.base = commit_all(project.path)
        project.commands = [
            {
                "directory": str(project.path),
                "file": name,
                "arguments": [compiler, *flags, "-c", name],
            }
            for name in sources
            if name.endswith(".cc")
        ]
        project.write(
            {"jaxstack.toml": SETTINGS, "compile_commands.json": json.dumps(project.commands)}
        )
        project.publish()
        return project

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            if not (self.path / name).exists() or (self.path / name).read_text() != text:
                (self.path / name).write_text(text)

    def link(self):
        """The bytes of a real link of the sources as they are."""
        with tempfile.TemporaryDirectory() as scratch:
            objects = [Path(scratch, f"{i}.o") for i in range(len(self.commands))]
            for command, made in zip(self.commands, objects, strict=True):
                sh(*command["arguments"], "-o", made, cwd=self.path)
            library = Path(scratch, "libcalc.so")
            options = ["-shared", "-fuse-ld=lld", "-Wl,--gc-sections", "-Wl,--build-id=none"]
            # Those named so are members of an archive.
            for made, command in zip(objects, self.commands, strict=True):
                is_lazy = "lazy" in command["file"]
                options += ["-Wl,--start-lib", made, "-Wl,--end-lib"] if is_lazy else [made]
            sh(self.commands[0]["arguments"][0], *options, *self.link_flags, "-o", library)
            return library.read_bytes()

    def publish(self, version="1.0", requires=(), more=()):
        self.published_bytes = self.link()
        files = {"calc/__init__.py": PACKAGE, "calc/libcalc.so": self.published_bytes, **dict(more)}
        return write_wheel(self.published, "calc", version, files, requires)

    @property
    def library(self):
        return self.site / "calc/libcalc.so"

    def set_part(self, number):
        self.write({"part.cc": SOURCES["part.cc"]})
        replace(self.path / "part.cc", "return 1;", f"return {number};")

    def value(self):
        return int(self.python("import calc; print(calc.value())"))

    def state(self, **options):
        return self.states(**options)["calc"]

    def hot(self, *argv, **options):
        return json.loads(self("refresh", "--json", *argv, **options).stdout)["hot"]
