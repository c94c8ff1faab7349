"""Exposes the headers of the Python environment named by PYTHON_BIN_PATH."""

_PROBE = """
import importlib.metadata, importlib.util, json, re, sys, sysconfig
def folder(name):
    return importlib.util.find_spec(name).submodule_search_locations[0]
version = "cp" + sysconfig.get_config_var("py_version_nodot")
floor = re.search(r">= ?3[.]([0-9]+)", importlib.metadata.metadata("jaxlib").get("Requires-Python", ""))
print(json.dumps({
    "jaxlib_version": importlib.metadata.version("jaxlib").partition("+")[0],
    "oldest_python": int(floor[1]) if floor else 0,
    "include": sysconfig.get_path("include"),
    "jaxlib": folder("jaxlib"),
    "nanobind": folder("nanobind"),
    "abi": version + "-" + version + sys.abiflags,
    "has_stable_abi": sys.version_info >= (3, 12) and "t" not in sys.abiflags,
    "platform": sysconfig.get_platform().replace("-", "_"),
}))
"""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "xla_ffi",
    hdrs = glob(["jaxlib/xla/ffi/api/*.h"]),
    includes = ["jaxlib"],
    defines = ['JAXKIT_JAXLIB_VERSION=\\\\"%s\\\\"'],
)

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob(["python/**/*.h", "nanobind/include/**/*.h", "nanobind/ext/**/*.h"]),
    copts = ["-fno-strict-aliasing"],
    defines = %r,
    includes = ["python", "nanobind/include", "nanobind/ext/robin_map/include"],
    linkstatic = True,
    textual_hdrs = glob(["nanobind/src/*"]),
)
"""

def _python_env_impl(ctx):
    python = ctx.os.environ.get("PYTHON_BIN_PATH")
    if not python:
        fail("Build with `jaxstack refresh`, or pass --repo_env=PYTHON_BIN_PATH=$PWD/.venv/bin/python")
    probe = ctx.execute([python, "-I", "-c", _PROBE])
    if probe.return_code:
        fail("%s lacks jaxlib or nanobind. Run `jaxstack develop`.\n%s" % (python, probe.stderr))
    found = json.decode(probe.stdout)
    if not ctx.path(found["include"] + "/Python.h").exists:
        fail("No Python.h in %s. Install Python's headers (python3-dev)." % found["include"])

    ctx.symlink(found["include"], "python")
    ctx.symlink(found["jaxlib"] + "/include", "jaxlib")
    ctx.symlink(found["nanobind"], "nanobind")

    # Reading the file also makes Bazel come back here when jaxlib is upgraded.
    version = ctx.read(found["jaxlib"] + "/version.py").split("\n_version = ")[1].split("\n")[0]
    version = version.strip("\"'")

    # nanobind can keep to the stable ABI of 3.12. The definition reaches all that sees Python.h.
    is_stable = found["has_stable_abi"] and ctx.os.environ.get("JAXKIT_STABLE_ABI") != "0"
    ctx.file("BUILD.bazel", _BUILD % (version, ["Py_LIMITED_API=0x030C0000"] if is_stable else []))

    # A Python that cannot install this jaxlib must not take a wheel that was made from its headers.
    any_python = "py3%s-none" % (found["oldest_python"] if found["oldest_python"] > 11 else "")
    ctx.file("defs.bzl", "JAXLIB_VERSION = %r\nANY_PYTHON = %r\nPYTHON = %r\nABI = %r\nPLATFORM = %r\n" % (
        found["jaxlib_version"],
        any_python,
        str(ctx.path(python).realpath),
        "cp3%d-abi3" % max(12, found["oldest_python"]) if is_stable else found["abi"],
        found["platform"],
    ))

python_env = repository_rule(
    implementation = _python_env_impl,
    environ = ["PYTHON_BIN_PATH", "PYTHON_VERSION", "JAXKIT_STABLE_ABI"],
    local = True,
)
