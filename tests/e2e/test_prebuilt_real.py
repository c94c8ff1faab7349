"""Real sources of XLA, grafted onto the published jaxlib 0.9.1."""

import os
import re
import sys

import pytest

from support import ROOT, Workspace, append, replace, sh

sys.path.append(str(ROOT / "scripts"))
import real_xla

pytestmark = pytest.mark.skipif(
    not (real_xla.packages() / "tensorflow").exists(), reason="needs Clang 18 from conda-forge"
)


@pytest.fixture(scope="module")
def published(tmp_path_factory, isolated):
    project = Workspace(tmp_path_factory.mktemp("real") / "xla")
    real_xla.create(project.path)
    links = f"{os.environ['UV_FIND_LINKS']},{real_xla.packages()}/wheels"
    project("refresh", env={"UV_FIND_LINKS": links})
    return project


@pytest.fixture
def xla(published):
    published.git("checkout", "--quiet", ".")
    real_xla.write_commands(published.path, real_xla.release_headers())
    return published


def numbers(project):
    printed = project("run", "--", "python", "-c", real_xla.PROGRAM).stdout
    return [round(float(number), 4) for number in printed.strip("[]\n").split()]


def test_an_edit_changes_what_jaxlib_computes_and_its_undoing_restores_the_bytes(xla):
    library = xla.site / "jaxlib/libjax_common.so"
    before = sh("sha256sum", library).stdout
    assert numbers(xla) == [0.2201, 0.5597, 0.4823]
    replace(xla.path / real_xla.RNG, "0x7012395", "0x1234567")
    assert numbers(xla) == [0.3551, 0.6138, 0.0420]
    status = xla.status()["jaxlib"]
    assert (status["state"], status["hot"][0]["files"]) == ("current", [real_xla.RNG])
    xla.git("checkout", "--quiet", ".")
    assert numbers(xla) == [0.2201, 0.5597, 0.4823]
    assert sh("sha256sum", library).stdout == before


def test_a_first_log_line_and_initialiser_are_carried(xla):
    source = xla.path / real_xla.RNG
    replace(
        source,
        "#include <cstring>",
        '#include <cstdio>\n#include <cstring>\n#include "absl/log/log.h"',
    )
    replace(source, "  state_ += delta_;", '  LOG(ERROR) << "draw " << ++draws;')
    replace(
        source,
        "RngState::RngState(",
        'thread_local long draws = 40;\nint first = std::puts("loaded");\nRngState::RngState(',
    )
    ran = xla("run", "--", "python", "-c", real_xla.PROGRAM)
    assert ("loaded\n" in ran.stdout, "] draw 41\n" in ran.stderr) == (True, True)


def test_the_headers_of_another_cxx_library_are_refused(xla):
    append(xla.path / real_xla.ASYNC_VALUE, "int added() { return 1; }\n")
    real_xla.write_commands(xla.path, ["--gcc-toolchain=/usr", "--target=x86_64-linux-gnu"])
    said = xla("run", "--", "true", status=1).stderr
    assert re.search(r"the unedited async_value.cc is not what \S+ was built from: `.+` has", said)
    assert ("other headers" in said, "develop --no-prebuilt" in said) == (True, True)
    assert xla.states() == {"jaxlib": "stale"}


def test_an_empty_proof_is_refused(xla):
    """With another name for its class, the library has nothing of the file."""
    replace(xla.path / real_xla.RNG, "0x7012395", "0x1234567")
    real_xla.write_commands(xla.path, [*real_xla.release_headers(), "-DRngState=Other"])
    assert f"the proof of {real_xla.RNG} is empty" in xla("run", "--", "true", status=1).stderr
    assert xla.states() == {"jaxlib": "stale"}


def test_a_header_that_the_rest_of_xla_includes_is_refused(xla):
    replace(
        xla.path / "xla/executable_run_options.h",
        "  int device_ordinal_",
        "  long added_;\n  int device_ordinal_",
    )
    said = xla("run", "--", "true", status=1).stderr
    assert re.search(r"executable_run_options.h declares `xla::.+ is not at hand", said)


def test_gdb_stops_at_a_line_of_the_published_jaxlib_and_shows_its_variables(xla):
    source = xla.path / real_xla.RNG
    replace(
        source, "  state_ += delta_;", "  int answer = 6 * 7;\n  state_ += delta_ + answer - 42;"
    )
    line = source.read_text().splitlines().index("  int answer = 6 * 7;") + 2
    commands = ["--ex=print answer", "--ex=print *this", "--ex=delete", "--ex=continue"]
    place = f"--break={source.name}:{line}"
    shown = xla("debug", "--batch", place, *commands, "--", "python", "-c", real_xla.PROGRAM).stdout
    for text in [f"{line}\t  state_ += delta_ + answer", "$1 = 42", "delta_ = ", "[0.22"]:
        assert text in shown
    assert xla.status()["jaxlib"]["hot"][0]["unoptimized"] == [real_xla.RNG]
    assert numbers(xla) == [0.2201, 0.5597, 0.4823]
    # Optimised, the edit changes nothing.
    assert xla.status()["jaxlib"]["hot"] == []
