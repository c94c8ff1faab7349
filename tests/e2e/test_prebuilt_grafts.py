"""What a graft onto a published wheel carries, and what its proof refuses."""

import json

import pytest

from prebuilt_comparison import compare_prebuilt
from prebuilt_project import FLAGS, PrebuiltProject
from support import needs, replace

VALUE = 'extern "C" [[gnu::visibility("default")]] int value()'


def main(expression, before=""):
    return f"{before}\n{VALUE} {{ return {expression}; }}\n"


def value_after(project, files):
    project.write(files)
    project("refresh")
    return project.value()


def refusal(project, files):
    """The program must not start, and the library must not pass for current."""
    project.write(files)
    refused = project("run", "--", "echo", "started", status=1)
    assert (refused.stdout, project.state()) == ("", "stale")
    assert "jaxstack develop --no-prebuilt" in refused.stderr
    return refused.stderr


def compiled(project, files):
    """The sources of the compiles that a refresh starts, in order of their names."""
    project.write(files)
    lines = project("-v", "refresh").stderr.splitlines()
    return sorted(line.split(" -c ")[1].split()[0] for line in lines if "-MD" in line)


def set_flags(project, flags):
    for command in project.commands:
        command["arguments"][1:-2] = flags
    project.write({"compile_commands.json": json.dumps(project.commands)})


@pytest.mark.parametrize("compiler", ["clang++", "g++"])
def test_what_the_linker_dropped_is_taken_from_the_sources_that_have_it(tmp_path, compiler):
    declared = "int live(), dropped(), deeper(), member(); extern int started;"
    sources = {
        "main.cc": main("live()", declared),
        "a.cc": f"{declared}\nstatic int n = 5;\nint live() {{ return ++n; }}\n"
        "int dropped() { return ++n * 100 + deeper(); }\n",
        "b.cc": "int started;\nint deeper() { return 30; }\n",
        "lazy.cc": f"{declared}\nstatic int once = started = 4000;\nint member() {{ return 1; }}\n",
        "other.cc": "int unrelated() { return 1; }\n",
    }
    project = PrebuiltProject.create(tmp_path, sources, compiler)
    edit = {"main.cc": main("(live(), dropped())", declared)}
    assert compiled(project, edit) == ["a.cc", "b.cc", "main.cc", "main.cc"]
    assert project.value() == 730
    assert compiled(project, {"main.cc": main("(live(), dropped() + 1)", declared)}) == ["main.cc"]
    assert (compiled(project, {}), project.hot()["files"]) == ([], ["main.cc"])
    assert value_after(project, {"main.cc": main("member() + started", declared)}) == 4001
    said = refusal(project, {"main.cc": main("nowhere()", "int nowhere();")})
    assert "needs `nowhere()`, which libcalc.so lacks" in said


def test_new_thread_locals_and_first_initialisers_are_as_after_a_link(tmp_path):
    note = "int note(int);"
    sources = {
        "a.cc": f"{note} static int a = note(1);",
        "b.cc": "int b() { return 0; }",
        "c.cc": f"{note} static int c = note(3);",
        "main.cc": main(
            "order + b() + mine++",
            "int b(), order; thread_local int mine = 1000;"
            "int note(int x) { return order = order * 10 + x; }",
        ),
    }
    project = PrebuiltProject.create(tmp_path, sources)
    own = "thread_local int zero, some = 20000; int b() { return (zero += 100000) + some; }"
    assert value_after(project, {"b.cc": f"{note} static int two = note(2); {own}"}) == 121123
    in_thread = "t = threading.Thread(target=lambda: print(calc.value())); t.start(); t.join()"
    twice = f"import calc, threading; calc.value(); print(calc.value()); {in_thread}"
    assert project.python(twice).split() == ["221124", "121123"]


def test_a_header_is_carried_into_few_sources_and_refused_for_many(tmp_path):
    project = PrebuiltProject.create(tmp_path)
    header = "#pragma once\nconstexpr int kTen = 20;\nint part();\n"
    assert compiled(project, {"calc.h": header}) == ["main.cc"] * 2 + ["part.cc"] * 2
    assert (project.value(), project.hot()["files"]) == (21, ["main.cc"])
    project("config", "--set", "hot.max_files=1")
    assert "calc.h may be included by 2 of their sources" in refusal(
        project, {"calc.h": header + "\n"}
    )


def test_the_twin_is_of_the_base_however_its_files_are_named(tmp_path):
    where = "inline const char* where() { return __FILE__; }"
    sources = {
        "inc/real.h": f"#pragma once\nconstexpr int kOne = 1;\n{where}\n",
        "src/main.cc": main(
            "kOne + (text = where(), text = __FILE__, 0)",
            '#include "../inc/real.h"\n#include "virtual/other.h"\nconst char* volatile text;',
        ),
    }
    links = tmp_path / "links"
    (links / "virtual").mkdir(parents=True)
    (links / "virtual/other.h").symlink_to(tmp_path / "a project/inc/real.h")
    project = PrebuiltProject.create(tmp_path, sources, flags=[*FLAGS, "-I", str(links)])
    project.commands[0]["arguments"][-1] = str(project.path / "src/main.cc")
    project.write({"compile_commands.json": json.dumps(project.commands)})
    project.publish()
    replace(project.path / "inc/real.h", "= 1", "= 2")
    assert value_after(project, {}) == 2


PROVED = """\
#include <stdexcept>
int TABLE[] = {1, NUMBER};
int first(int), second(int);
int (*volatile pointer)(int) = first;
const char* volatile text;
int part(int x) {
  text = TEXT;
  try { return CALLEE(x) + pointer(TABLE[x]) * FACTOR; } catch (const CAUGHT&) { return -1; }
}
#ifdef MORE
int more() { return 1; }
static int once = more() + first(1);
#endif
"""
RELEASE = {"NUMBER": 2, "TEXT": '"a"', "CALLEE": "first", "FACTOR": 7, "CAUGHT": "int"}


def test_each_kind_of_difference_from_the_release_is_named(tmp_path):
    def flags(**changed):
        macros = {"TABLE": "table", **RELEASE, **changed}
        return [*FLAGS, *(f"-D{name}={value}" for name, value in macros.items())]

    others = "int part(int); int first(int x) { return x; } int second(int x) { return -x; }"
    sources = {"part.cc": PROVED, "main.cc": main("part(1) + second(0)", others)}
    project = PrebuiltProject.create(tmp_path, sources, flags=flags())
    project("refresh")
    edit = {"part.cc": PROVED.replace("* FACTOR", "* FACTOR + 100")}
    for changed, difference in [
        ({"FACTOR": 9}, "`part(int)` has "),
        ({"CALLEE": "second"}, "`part(int)` refers to `second(int)`, and to something else"),
        ({"TEXT": '"b"'}, '`part(int)` has the string "b" where the library has "a"'),
        ({"NUMBER": 3}, "`table` has other data"),
        ({"CAUGHT": "long"}, "typeinfo for long"),
        ({"MORE": 1}, "has an initialiser that the library does not run"),
    ]:
        set_flags(project, flags(**changed))
        said = refusal(project, edit)
        assert (difference in said, "The likely cause is" in said) == (True, True), said
    project.commands[0]["arguments"][0] = "g++"
    set_flags(project, flags())
    assert "the compiler is version" in refusal(project, {})
    project.commands[0]["arguments"][0] = "clang++"
    set_flags(project, flags())
    assert value_after(project, {}) == 115


def test_an_empty_proof_and_a_missing_command_are_refused(tmp_path):
    sources = {
        "main.cc": main("1"),
        "lazy.cc": "int member() { return 1; }",
        "dropped.cc": "int dropped() { return 1; }",
    }
    project = PrebuiltProject.create(tmp_path, sources)
    project("refresh")
    for name in "lazy.cc", "dropped.cc":
        assert f"the proof of {name} is empty" in refusal(project, {name: "int changed;"})
        project.write(sources)
    project.write({"compile_commands.json": json.dumps(project.commands[1:])})
    assert "has no command for it" in refusal(project, {"main.cc": main("2")})


@pytest.mark.parametrize("included", ["", '#include "config.h"'])
def test_a_header_that_only_the_edit_uses_must_be_the_releases_too(tmp_path, included):
    header = tmp_path / "outside/config.h"
    header.parent.mkdir()
    header.write_text("#pragma once\nstruct Config { int limit, other; };\nConfig* config();\n")
    sources = {
        "main.cc": main("keep()", f"{included}\nint keep();"),
        "config.cc": '#include "config.h"\nstatic Config all;\n'
        "Config* config() { return &all; }\nConfig* (*volatile get)() = config;\n"
        "int keep() { all.other = 9; return get()->limit = 5; }\n",
    }
    project = PrebuiltProject.create(tmp_path, sources, flags=[*FLAGS, f"-I{header.parent}"])
    project("refresh")
    edit = {"main.cc": main("(keep(), config()->limit + 1)", '#include "config.h"\nint keep();')}
    replace(header, "limit, other", "other, limit")
    assert "the unedited config.cc is not what libcalc.so was built from" in refusal(project, edit)
    commands = project.commands
    project.write({"compile_commands.json": json.dumps(commands[:1])})
    assert "newly uses `config()`, and no other source proves" in refusal(project, {})
    replace(header, "other, limit", "limit, other")
    assert value_after(project, {"compile_commands.json": json.dumps(commands)}) == 6


def test_a_function_that_no_proof_has_seen_must_not_bring_a_wrong_header_in(tmp_path):
    header = tmp_path / "outside/config.h"
    header.parent.mkdir()
    header.write_text("#pragma once\nstruct Config { int limit, other; };\nextern Config all;\n")
    unused = '#include "config.h"\nint keep();\nint unused() { return all.limit; }'
    sources = {
        "main.cc": main("keep()", unused),
        "config.cc": '#include "config.h"\nConfig all;\n'
        "int keep() { all.other = 9; return all.limit = 5; }\n",
    }
    project = PrebuiltProject.create(tmp_path, sources, flags=[*FLAGS, f"-I{header.parent}"])
    project("refresh")
    replace(header, "limit, other", "other, limit")
    assert "config.cc is not what" in refusal(
        project, {"main.cc": main("keep() + unused()", unused)}
    )


@needs("dpkg")
def test_a_static_libcxx_lends_what_the_linker_dropped_from_it(tmp_path):
    before = "#include <string>\nvolatile int n = 12;"
    static = ["-stdlib=libc++", "-static-libstdc++", "-Wl,--exclude-libs=ALL"]
    sources = {"main.cc": main("std::to_string(n).size()", before)}
    project = PrebuiltProject.create(
        tmp_path, sources, flags=[*FLAGS, "-stdlib=libc++"], link_flags=static
    )
    assert value_after(project, {"main.cc": main("std::to_string(n * 10).size()", before)}) == 3
    assert value_after(project, {"main.cc": main("std::stoi(std::to_string(n / 2.))", before)}) == 6


def test_generated_edits_run_as_a_real_link_does(tmp_path):
    ways = compare_prebuilt(tmp_path, "clang-lld", "CI", 60)
    assert ways["graft"] > 30, ways


def test_a_first_call_of_the_c_library_gets_its_newest_version(tmp_path):
    project = PrebuiltProject.create(tmp_path, {"main.cc": main("1")}, "g++")
    # The oldest `realpath` refuses to allocate, and `atexit` is in no shared library.
    calls = main('atexit([] {}) + (realpath("/", nullptr) ? 2 : 3)', "#include <stdlib.h>")
    assert value_after(project, {"main.cc": calls}) == 2


def test_a_generated_source_that_git_ignores_gets_a_changed_header_too(tmp_path):
    sources = {
        "calc.h": "constexpr int kTen = 10;\n",
        "main.cc": main("made() + kTen", '#include "calc.h"\nint made();'),
        "build/.gitignore": "*\n",
        "build/made.cc": '#include "../calc.h"\nint made() { return 100 * kTen; }\n',
    }
    project = PrebuiltProject.create(tmp_path, sources)
    assert value_after(project, {"calc.h": "constexpr int kTen = 11;\n"}) == 1111


@pytest.mark.parametrize("compiler", ["clang++", "g++"])
def test_a_mistake_is_not_buried_under_the_files_own_warnings(tmp_path, compiler):
    old = "[[deprecated]] inline int old() { return 1; }"
    flags = [*FLAGS, "-fdiagnostics-color=always"]
    project = PrebuiltProject.create(tmp_path, {"main.cc": main("old()", old)}, compiler, flags)
    project.write({"main.cc": main("old() + 1", old)})
    assert "deprecated" not in project("refresh").stderr
    project.write({"main.cc": main("old()", old) + "int f() { return missing; }\n"})
    said = project("refresh", status=1).stderr
    assert ("main.cc:3:" in said, "deprecated" in said, "\x1b" in said) == (True, False, False)
    assert "deprecated" in project("-v", "refresh", status=1).stderr


def test_what_a_sparse_checkout_leaves_out_is_no_change(tmp_path):
    project = PrebuiltProject.create(tmp_path, {"main.cc": main("1"), "data/large.hlo": ""})
    project.git("update-index", "--skip-worktree", "data/large.hlo")
    (project.path / "data/large.hlo").unlink()
    project("develop")
    assert project.state() == "current"
    assert value_after(project, {"main.cc": main("2")}) == 2
