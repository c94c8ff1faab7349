"""What the edit loop owes every look-alike, checked by counting files and Bazel's own figures."""

import json
import os
import re

from stacks import commit_all
from support import append, replace


def replaced_files(wheels):
    return sorted(path for wheel in wheels.values() for path in wheel.get("replaced", []))


def check_edits(stack):
    """With the plugins built, an edit or a commit replaces its own files and packs no wheel."""
    is_meta = stack.bazel_workspace != stack.path
    packed, xla, kernel = stack.packed(), stack.xla_value(), stack.kernel_value()
    assert packed

    replace(stack.path / "xla/xla/pjrt/client.cc", "return client_value", "return 3 + client_value")
    (library,) = replaced_files(stack.refresh())
    assert library.endswith("/xla_rocm_plugin.so")
    assert stack.xla_value() == xla + 3

    source = stack.path / ("jax" if is_meta else ".") / "jaxlib/kernels.cc"
    replace(source, "return kernel_value", "return 4 + kernel_value")
    wheels = stack.refresh()
    (library,) = replaced_files(wheels)
    assert library.endswith("_plugin/_linalg.so")
    assert wheels["pjrt"]["action"] != "installed"
    assert stack.kernel_value() == kernel + 4

    append(stack.path / "NOTES.txt", "No input of a wheel.\n")
    commit_all(stack.path)
    records = replaced_files(stack.refresh())
    assert not any(path.endswith(".so") for path in records)
    if is_meta:
        program = "from jax_rocm7_plugin import commit_info as c; print(c.commits['ROCm/rocm-jax'])"
        assert stack.python(program) == stack.git("rev-parse", "HEAD")

    assert stack.packed() == packed
    stack("status", "--check")
    assert stack.git("status", "--porcelain") == ""


def check_hot(stack, source, value, *wheels):
    """With those wheels built, an edit is grafted, also from a shell with the environment active."""
    before, text = value(), source.read_text()
    venv = stack.path / ".venv"
    active = {"PATH": f"{venv}/bin:{os.environ['PATH']}", "VIRTUAL_ENV": str(venv)}
    for added, env in ((1000, active), (2000, {})):
        source.write_text(re.sub(r"return (?=\w+_value|\d)", f"return {added} + ", text))
        hot = json.loads(stack("refresh", "--hot", "--json", *wheels, env=env).stdout)["hot"]
        assert (hot["way"], value()) == ("graft", before + added), hot
    source.write_text(text)
    stack("refresh", *wheels)
    assert value() == before


def check_hot_jaxlib(stack):
    """The same for a source that the maker of jaxlib's type stubs has too."""
    assert (stack.site / "jaxlib/_jax.pyi").exists()

    def value():
        return int(stack.call("jaxlib/libjax_common.so", "XlaClient"))

    check_hot(stack, stack.path / "xla/xla/pjrt/client.cc", value, "jaxlib")


def check_no_op(stack):
    """With jaxlib and both plugins built, a refresh analyses, compiles and packs nothing."""
    packed, objects = stack.packed(), stack.objects()
    log = stack("-v", "refresh", "jaxlib", "plugin", "pjrt").stderr
    configured = re.findall(r"Analyzed .*? (\d+) targets? configured", log)
    assert len(configured) >= 2, log
    assert set(configured) == {"0"}, log
    assert "discarding analysis cache" not in log
    assert "deprecated" not in log
    assert (stack.packed(), stack.objects()) == (packed, objects)


def check_loop(stack):
    """All of it, on a checkout that `develop` has set up with a local XLA."""
    assert "deprecated" not in stack("refresh").stderr
    check_edits(stack)
    assert "deprecated" not in stack("refresh", "jaxlib", "plugin", "pjrt").stderr
    assert int(stack.call("jaxlib/libjax_common.so", "XlaClient")) == stack.xla_value()
    check_no_op(stack)
    stack("status", "--check")
    assert stack.git("status", "--porcelain") == ""
