import json
import shutil
import zipfile

import pytest

from binaries import library
from support import PLUGINS, sh

KERNEL = """\
module {
  tt.func public @double_each(%data: !tt.ptr<f32>) {
    %lanes = tt.make_range {end = 128 : i32, start = 0 : i32} : tensor<128xi32>
    %base = tt.splat %data : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
    %at = tt.addptr %base, %lanes : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
    %x = tt.load %at : tensor<128x!tt.ptr<f32>>
    %y = arith.addf %x, %x : tensor<128xf32>
    tt.store %at, %y : tensor<128x!tt.ptr<f32>>
    tt.return
  }
}
"""

# Answers with a path, as a ROCm plugin does, in the layout that PATH_AT and SIZE give.
STAND_IN = """
#include <string.h>
void* compile(long* a) {
  if (a[0] != SIZE) *(volatile int*)0 = 1;
  a[10] = 0x100000001; a[11] = 1;
  a[PATH_AT / 8] = (long)OUTPUT; a[PATH_AT / 8 + 1] = strlen(OUTPUT);
  return 0;
}
void* last[] = {0, (void*)TYPE, 0, compile};
void* first[] = {0, (void*)99, last};
void* api[] = {0, first, 0, 0, (void*)((long)MINOR << 32)};
void* GetPjrtApi(void) { return api; }
"""


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "my kernel.ttir").write_text(KERNEL, encoding="utf-8-sig", newline="\r\n")
    yield tmp_path / "my kernel.ttir"
    shutil.rmtree(tmp_path)


def published(pattern, folder):
    with zipfile.ZipFile(next(PLUGINS.glob(pattern))) as archive:
        return archive.extract(next(n for n in archive.namelist() if n.endswith(".so")), folder)


def stand_in(folder, minor=96, size=96, path_at=80, kind=7):
    code = folder / "code"
    code.write_bytes(b"\x7fELF code")
    macros = [f"-DMINOR={minor}", f"-DSIZE={size}", f"-DPATH_AT={path_at}", f"-DTYPE={kind}"]
    return library(folder / "plugin.so", STAND_IN, *macros, f'-DOUTPUT="{code}"')


@pytest.mark.parametrize(
    ("release", "api"), [("0.6.2", "0.70"), ("0.8.0", "0.80"), ("0.8.2", "0.85")]
)
def test_published_cuda_plugins_compile_triton(kernel, tmp_path, release, api):
    plugin = published(f"jax_cuda12_pjrt-{release}-*", tmp_path)
    info = json.loads(sh("jaxstack", "plugin", "info", plugin, "--json").stdout)
    assert info["api_version"] == api
    assert {"type": 7, "name": "Triton"} in info["extensions"]
    ptx = sh(
        "jaxstack", "plugin", "triton", plugin, kernel, "--arch", "SM_80", "--num-warps=2"
    ).stdout
    for line in (".target sm_80", ".entry double_each", "ntid 64"):
        assert line in ptx
    kernel.write_text("nonsense")
    refusal = sh("jaxstack", "plugin", "triton", plugin, kernel, "--arch", "9.0", status=1)
    assert "Failed to parse" in refusal.stderr


def test_the_published_rocm_plugin_compiles_triton(kernel, tmp_path):
    """Compiling calls nothing in ROCm, so libraries of empty functions will do for it."""
    plugin = published("jax_rocm7_pjrt*", tmp_path)
    assert "cannot open shared object" in sh("jaxstack", "plugin", "info", plugin, status=1).stderr
    wanted = [
        line.split()[1] for line in sh("nm", "-Du", plugin).stdout.splitlines() if " U " in line
    ]
    wanted = [
        name.partition("@")
        for name in wanted
        if not any(f"@{v}" in name for v in ("GLIBC", "CXX", "GCC"))
    ]
    versions = {v: "".join(f"{n};" for n, _, w in wanted if w == v) for _, _, v in wanted if v}
    (tmp_path / "map").write_text("".join(f"{v} {{ {names} }};" for v, names in versions.items()))
    source = "".join(f"long {name}() {{ return 0; }}" for name, _, _ in wanted)
    hip = library(
        tmp_path / "rocm/libamdhip64.so.7", source, f"-Wl,--version-script={tmp_path}/map"
    )
    for name in sh("patchelf", "--print-needed", plugin).stdout.split():
        if name.startswith(("libr", "libhip", "libMI")) and name != "librt.so.1":
            (hip.parent / name).symlink_to(hip)
    env = {"LD_LIBRARY_PATH": str(hip.parent)}
    done = sh(
        "jaxstack", "plugin", "triton", plugin, kernel, "--arch=gfx942", cwd=tmp_path, env=env
    )
    assert done.stdout == "my kernel.hsaco\n"
    assert b"gfx942" in (tmp_path / "my kernel.hsaco").read_bytes()


@pytest.mark.parametrize(
    ("minor", "size", "path_at"), [(80, 112, 96), (83, 112, 96), (83, 112, 80), (114, 96, 80)]
)
def test_a_path_is_read_where_that_version_has_it(kernel, tmp_path, minor, size, path_at):
    plugin = stand_in(tmp_path, minor, size, path_at)
    sh("jaxstack", "plugin", "triton", plugin, kernel, "--arch", "gfx90a", "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b"\x7fELF code"


def test_failures_are_told_apart(kernel, tmp_path):
    def failure(plugin):
        return sh(
            "jaxstack", "plugin", "triton", plugin, kernel, "--arch", "gfx942", status=1
        ).stderr

    without = stand_in(tmp_path, kind=5)
    assert "type 99, FFI" in sh("jaxstack", "plugin", "info", "plugin.so", cwd=tmp_path).stdout
    assert "has no Triton extension" in failure(without)
    assert "SIGSEGV" in failure(stand_in(tmp_path, size=1))
    assert "not a PJRT plugin" in failure(library(tmp_path / "plain.so"))
    assert "not a usable library" in failure(kernel)
    assert "has no rocm plugin" in failure("rocm")
    assert (
        "not a GPU"
        in sh("jaxstack", "plugin", "triton", without, kernel, "--arch=x", status=2).stderr
    )
