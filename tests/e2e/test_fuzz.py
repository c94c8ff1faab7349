"""A short, seeded run of libFuzzer. FUZZ_RUNS=5000000 makes it a long one."""

import os
import shutil
import struct
import zipfile
from pathlib import Path

from binaries import compressed, hip_bundle, library, versioned, wheel, with_section
from support import CONDA, ROOT, sh

READERS = """util/byte_source util/file util/hash util/inherited util/interrupt util/text
binary/byte_edit binary/device_code binary/elf_file binary/linkage binary/loader
binary/search_path_edit binary/segment_appender wheel/archive wheel/record wheel/requirement
wheel/version wheel/wheel_file"""


def make_corpus(folder, scratch):
    small = ["-nostdlib", "-s", "-Wl,-z,noseparate-code,-z,norelro,-z,x86-64-v2,-rpath,$ORIGIN"]
    base = versioned(scratch / "libbase.so", "A", "B")
    user = library(scratch / "user.so", "void g(void) { f_B(); }", *small, needs=[base])
    bundle = hip_bundle("gfx942", "gfx11-generic")
    entry = struct.pack("<HHIQ12xI8xQ16x", 2, 0x101, 64, 0, 90, 1 << 20)
    sections = [(".nv_fatbin", struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 64) + entry)]
    sections += [
        (".hip_fatbin", code) for code in (bundle, compressed(bundle, 1), compressed(bundle, 3))
    ]
    folder.mkdir()
    for number, (name, code) in enumerate(sections):
        with_section(Path(shutil.copy(user, folder / f"{number}.so")), name, code)
    shutil.copy(base, folder)
    packed = wheel(folder, {"a.so": user}, fields=['Requires-Dist: b>=1; extra == "c"'])
    with zipfile.ZipFile(packed) as source, zipfile.ZipFile(folder / "stored", "w") as stored:
        for name in source.namelist():
            stored.writestr(name, source.read(name))
    (folder / "requirement").write_text(
        "a[b] (>=1.0a1,!=1.2.*); (os_name=='x' or 'l' in sys_platform)"
    )
    (folder / "name").write_text(packed.name)


def test_the_readers_survive_mutated_input(tmp_path):
    unit = tmp_path / "all.cc"
    sources = [ROOT / f"src/{name}.cc" for name in READERS.split()] + [
        ROOT / "tests/fuzz/readers.cc"
    ]
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    sh(
        *("clang++", "-std=c++20", "-gline-tables-only", "-fsanitize=fuzzer,address", unit),
        *(
            f"-I{ROOT}/src",
            "-DFMT_HEADER_ONLY",
            "-DOPENSSL_API_COMPAT=10101",
            "-D_GLIBCXX_ASSERTIONS",
        ),
        *(
            [f"-isystem{CONDA}/include", f"-L{CONDA}/lib", f"-Wl,-rpath,{CONDA}/lib"]
            if CONDA
            else []
        ),
        *("-lzip", "-lisal", "-lz", "-lzstd", "-lcrypto", "-o", tmp_path / "fuzzer"),
    )
    make_corpus(tmp_path / "corpus", tmp_path)
    runs = os.environ.get("FUZZ_RUNS", "15000")
    # Clang 14's ASan cannot start under the wider address randomization of recent kernels.
    fuzzer = ["setarch", "-R"] if sh("setarch", "-R", "true", status=None).returncode == 0 else []
    log = sh(
        *fuzzer,
        "./fuzzer",
        "-seed=1",
        f"-runs={runs}",
        "-timeout=20",
        "-entropic=0",
        "corpus",
        cwd=tmp_path,
    )
    assert f"Done {runs} runs" in log.stderr
