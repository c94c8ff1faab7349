"""The kit, and the new project's kernels on each backend."""

import platform
import shutil
import sys
from pathlib import Path

import jaxlib
import pytest

from support import ROOT, Demo, append, dynamic_entries, needs, replace, sh

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the guard knows only x86-64")

PYTEST_ALONE = ["-m", "pytest", "--noconftest", "-c", "/dev/null", "-p", "no:cacheprovider"]
UNBOUND = """
#include "jaxkit/handler.h"
void Pointer(jaxkit::Context&, float*) {}
void Unnamed(jaxkit::Context&, float) {}
void NoContext(float) {}
template <typename T> void Template(jaxkit::Context&, jaxkit::Input<T>) {}
JAXKIT_HANDLER("a", Pointer);
JAXKIT_HANDLER("b", Unnamed);
JAXKIT_HANDLER("c", NoContext);
JAXKIT_HANDLER("d", Template);
"""


@pytest.fixture
def gpu_project(tmp_path, tmp_path_factory):
    def create(backend):
        sh("jaxstack", "new", "demo", "--backend", backend, cwd=tmp_path)
        demo = Demo(tmp_path / "demo")
        demo.share_bazel_cache(tmp_path_factory)
        return demo

    yield create
    Demo(tmp_path / "demo").expunge()


@on_x86
@pytest.mark.slow
def test_the_cmake_package_under_thread_sanitizer_and_in_jax(tmp_path):
    sh("cmake", "-S", ROOT / "kit", "-B", tmp_path / "kit")
    sh("cmake", "--install", tmp_path / "kit", "--prefix", tmp_path / "prefix")
    build = tmp_path / "build"
    options = [f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix", f"-DPython_EXECUTABLE={sys.executable}"]
    sh("cmake", "-S", ROOT / "tests/kit", "-B", build, "-G", "Ninja", *options)
    sh("cmake", "--build", build)
    # This ThreadSanitizer cannot run with the widest address randomisation.
    assert "PASSED" in sh("setarch", "--addr-no-randomize", build / "kit_tests").stdout
    env = {"KIT_LIBRARY": str(build / "liboffset.so")}
    sh(sys.executable, *PYTEST_ALONE, ROOT / "tests/e2e/kit_handlers.py", env=env)
    if not shutil.which("qemu-x86_64"):
        pytest.skip("the rest needs qemu-x86_64")
    ask = "import ctypes as c, sys; f = c.CDLL(sys.argv[1]).JaxkitMissingCpuFeatures; f.restype = c.c_char_p; print(f())"
    guard = build / "liboffset_cpu_guard.so"
    assert (
        sh("qemu-x86_64", "-cpu", "SandyBridge", sys.executable, "-c", ask, guard).stdout
        == "b'AVX2'\n"
    )


@pytest.mark.slow
@on_x86
@needs("qemu-x86_64")
def test_another_processor_gets_an_import_error_and_no_illegal_instruction(demo):
    (demo.path / "kernels/early_cpu.cc").write_text(
        "volatile unsigned seed = 6;\nunsigned early = __builtin_ia32_pdep_si(seed, seed);\n"
    )
    replace(
        demo.path / "kernels/BUILD.bazel",
        "    deps = [",
        '    copts = ["-mavx", "-mbmi2"],\n    deps = [',
    )
    demo("refresh")
    old_processor = ["qemu-x86_64", "-cpu", "Nehalem", demo.path / ".venv/bin/python", "-c"]
    unguarded = sh(
        *old_processor, f"import ctypes; ctypes.CDLL({str(demo.library)!r})", status=None
    )
    assert "Illegal instruction" in unguarded.stderr
    guarded = sh(*old_processor, "import demo", status=1).stderr
    assert "ImportError: demo_kernels was compiled for a processor with BMI2, AVX," in guarded


def test_an_older_jax_and_a_cpp_error_become_python_exceptions(demo):
    older = "import jax, jaxlib.version as v; v.__version__ = '0.5.3'; import demo"
    message = demo("run", "--no-refresh", "--", "python", "-c", older, status=1).stderr
    assert "ImportError: these kernels were built with the headers of jaxlib" in message
    assert "but jaxlib 0.5.3 is installed" in message
    unknown = "import demo; demo._native.platforms('nope')"
    message = demo("run", "--no-refresh", "--", "python", "-c", unknown, status=1).stderr
    assert "ValueError: the library has no handler named nope" in message


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_what_cannot_be_bound_is_said_in_words(compiler):
    folders = [f"-I{ROOT}/kit/include", f"-I{Path(jaxlib.__file__).parent}/include"]
    options = ["-std=c++17", "-fsyntax-only", "-w", *folders, "-xc++", "-"]
    said = sh(compiler, *options, input=UNBOUND, status=1).stderr
    errors = [line for line in said.splitlines() if " error: " in line]
    phrases = ["cannot be bound", "name each attribute", "a kernel is a function", "TYPED_HANDLER"]
    assert len(errors) == len(phrases), said
    assert all(any(phrase in error for error in errors) for phrase in phrases), said


def test_sharded_inputs_stay_sharded(demo):
    demo("run", "--", "pip", "install", "--quiet", "pytest")
    demo("run", "--", "python", *PYTEST_ALONE, ROOT / "tests/e2e/sharded_kernels.py")


def test_teams_signatures_and_derivatives(demo):
    shutil.copy(ROOT / "tests/kit/teams.cc", demo.path / "kernels")
    demo("run", "--", "pip", "install", "--quiet", "pytest")
    files = [ROOT / f"tests/e2e/kit_{name}.py" for name in ("teams", "operations")]
    demo("run", "--", "python", *PYTEST_ALONE, *files)


def test_the_examples_pass_their_tests(demo):
    # The manual runs those of rms_norm.
    files = [f"tests/test_{name}.py" for name in ("top_k", "segment_cumsum", "rotary", "scale")]
    assert " passed" in demo("test", *files).stdout


@pytest.mark.slow
def test_kernels_that_use_xla_s_buffers_and_shared_memory(demo):
    shutil.copytree(ROOT / "tests/kit/ported", demo.path, dirs_exist_ok=True)
    assert " passed" in demo("test", "tests/test_ported.py", "tests/test_lu.py").stdout


def test_two_handlers_of_one_name_are_an_import_error(demo):
    (demo.path / "kernels/twin_cpu.cc").write_text(
        '#include "jaxkit/library.h"\n'
        'JaxkitHandler twin = {"demo_scale", "cpu", nullptr, jaxkit::ThisLibrary().first};\n'
        "auto* registered = jaxkit::ThisLibrary().first = &twin;\n"
    )
    program = "import jax\ntry: import demo\nexcept ImportError as e: print(e, jax.numpy.ones(1))"
    said = demo("run", "--", "python", "-c", program).stdout
    assert said == "two handlers for cpu are named demo_scale; rename one [1.]\n"


@needs("hipcc")
@pytest.mark.slow
def test_hip_is_compiled_and_linked_for_gfx90a(gpu_project):
    demo = gpu_project("rocm")
    shutil.copy(ROOT / "tests/kit/teams.cc", demo.path / "kernels")
    demo("config", "--set", "rocm.targets=gfx90a")
    program = "import demo; print(demo._native.platforms('demo_top_k'))"
    env = {"JAX_PLATFORMS": "cpu"}
    assert demo("run", "--", "python", "-c", program, env=env).stdout == "['rocm', 'cpu']\n"
    assert b"amdgcn-amd-amdhsa--gfx90a" in demo.library.read_bytes()
    assert "libamdhip64" in str(dynamic_entries(demo.library))

    def gpu_objects():
        return {
            path.name: path.stat().st_mtime_ns
            for path in demo.path.glob("bazel-bin/kernels/_objs/*_gpu/*/*.o")
        }

    before = gpu_objects()
    demo.set_factor(3)
    assert demo.actions() == {"kernels": "patched", "module": "unchanged"}
    assert [name for name, time in gpu_objects().items() if before[name] != time] == [
        "scale_gpu.cc.pic.o"
    ]
    assert demo.python(demo.PROGRAM, env=env) == "[3. 3. 3.]"


@needs("nvcc")
@pytest.mark.slow
def test_cuda_is_compiled_and_linked_with_its_solver(gpu_project):
    demo = gpu_project("cuda")
    shutil.copy(ROOT / "tests/kit/teams.cc", demo.path / "kernels")
    demo("config", "--set", "cuda.capabilities=9.0")
    wheels = [wheel["file"] for wheel in demo.wheels("build").values()]
    # Without JAX's CUDA plugin, which is gigabytes.
    demo("run", "--no-refresh", "--", "pip", "install", "--no-deps", *wheels)
    assert b"-arch sm_90" in demo.library.read_bytes()
    assert demo.python("import demo; print(demo._native.platforms('demo_lu'))") == "['cuda', 'cpu']"
    append(demo.path / "kernels/scale_gpu.cc", "not C++\n")
    assert "scale_gpu.cc" in demo("build", status=1).stderr
