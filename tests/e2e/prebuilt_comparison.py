"""Grafts generated edits onto a wheel that was linked by hand, each beside a real link."""

import copy
import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from edit_generator import Program
from hot_project import run_libraries
from prebuilt_project import RECIPE, SETTINGS, PrebuiltProject, write_wheel
from stacks import commit_all
from support import sh

COMMON = ["-O2", "-fPIC", "-std=c++17", "-I."]
APART = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
HIDDEN = ["-fvisibility=hidden"]
LISTED = ["-Wl,--version-script=exports.lds"]
TOOLCHAINS = {
    "clang-lld": ["clang++", *APART, *HIDDEN, *LISTED, "-fuse-ld=lld", "-fmerge-all-constants"],
    "gcc-lld": ["g++", *APART, *HIDDEN, "-fuse-ld=lld"],
    "gcc-bfd-visible": ["g++", "-fuse-ld=bfd"],
    "clang-bfd-relr": ["clang++", *APART, *LISTED, "-fuse-ld=bfd", "-Wl,-z,pack-relative-relocs"],
    "clang-icf": ["clang++", *APART, *HIDDEN, "-fuse-ld=lld", "-Wl,--icf=safe"],
}

# In the order of the generated BUILD file. An archive's member is taken only if it is needed.
LINKS = {
    "libfirst.so": ["first", "u0", "one/unit", "two/unit", "u3", "u4", "lazy", "base"],
    "libsecond.so": ["second", "u4", "lazy", "base"],
}
IN_ARCHIVES = ["u3", "lazy", "base"]
SOURCES = sorted({name for names in LINKS.values() for name in names})


class GeneratedProject(PrebuiltProject):
    def __init__(self, parent, toolchain, program):
        super().__init__(parent / "project")
        self.published, self.plain = parent / "published", parent / "plain"
        self.program, self.compiled = program, {}
        self.compiler, *flags = TOOLCHAINS[toolchain]
        self.link_flags = [flag for flag in flags if flag.startswith(("-Wl", "-fuse-ld"))]
        self.flags = [flag for flag in flags if flag not in self.link_flags]
        self.plain.mkdir()
        sh("git", "init", "--quiet", self.path)
        ignored = ".venv\njaxstack.toml\ncompile_commands.json\n"
        self.write({"stack.toml": RECIPE, ".gitignore": ignored})

    def command(self, name):
        salt = f"-DSALT={self.program.state['shared']['salt']}"
        return [self.compiler, *COMMON, *self.flags, salt, "-c", f"src/{name}.cc"]

    def object(self, name):
        return self.plain / f"{name.replace('/', '-')}.o"

    def compile(self, name):
        files = self.program.files()
        read = [f"src/{name}.cc"]
        for file in read:
            read += re.findall(r'#include "(.*)"', files[file])
        inputs = self.command(name), [files[file] for file in read]
        if self.compiled.get(name) != inputs:
            self.compiled.pop(name, None)
            if sh(*inputs[0], "-o", self.object(name), cwd=self.path, status=None).returncode:
                return False
            if name in IN_ARCHIVES:
                sh("ar", "rcs", self.object(name).with_suffix(".a"), self.object(name))
            self.compiled[name] = inputs
        return True

    def link(self):
        """The libraries of the sources as they are; None if they have a mistake."""
        if not all([self.compile(name) for name in SOURCES]):
            return None
        for library, names in LINKS.items():
            inputs = [self.object(n).with_suffix(".a" if n in IN_ARCHIVES else ".o") for n in names]
            command = [self.compiler, "-shared", *self.link_flags, *inputs, "-lm"]
            if sh(*command, "-o", self.plain / library, cwd=self.path, status=None).returncode:
                return None
        return [self.plain / library for library in LINKS]

    def publish(self):
        self.write(self.program.files())
        files = {f"calc/{library.name}": library.read_bytes() for library in self.link()}
        write_wheel(self.published, "calc", "1.0", files)
        commands = [
            {"directory": str(self.path), "file": f"src/{n}.cc", "arguments": self.command(n)}
            for n in SOURCES
        ]
        settings = SETTINGS.replace("HEAD", commit_all(self.path)) + "[hot]\nmax_files = 9\n"
        self.write({"jaxstack.toml": settings, "compile_commands.json": json.dumps(commands)})
        self("refresh")

    def results(self):
        return run_libraries(self.site / "calc" / library for library in LINKS)


def compare_prebuilt(folder, toolchain, seed, edits):
    """Returns how many edits were grafted, and how many refused for each reason."""
    program = Program(seed, is_published=True)
    project = GeneratedProject(folder, toolchain, program)
    project.publish()
    expected = project.results()
    assert expected[0] == 0
    ways = Counter()
    for number in range(edits):
        before = copy.deepcopy(program.state)
        edit = program.edit()
        project.write(program.files())
        with ThreadPoolExecutor() as pool:
            linking = pool.submit(project.link)
            done = project("refresh", status=None)
        story = f"seed {seed}, edit {number}: {edit}\n{done.stderr}"
        assert (linking.result() is None) == (edit == "mistake"), story
        assert done.returncode == 1 if edit == "mistake" else done.returncode in (0, 1), story
        if done.returncode == 0:
            expected = run_libraries(linking.result())
            assert expected[0] == 0, story
        else:
            assert edit == "mistake" or "develop --no-prebuilt" in done.stderr, story
        assert project.results() == expected, story
        assert project.state() == ("stale" if done.returncode else "current"), story
        reason = re.sub(r"`.*?`|\S+\.(so|cc|h)\b", "_", done.stderr.partition("this: ")[2])
        ways["graft" if done.returncode == 0 else reason.partition("\n")[0] or "mistake"] += 1
        if edit != "mistake" and program.random.random() < (0.3 if done.returncode else 0.05):
            project.publish()
            expected = project.results()
        elif done.returncode:
            program.state = before
    return ways
