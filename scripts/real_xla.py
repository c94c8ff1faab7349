"""A workspace of real XLA sources on the published jaxlib 0.9.1, for tests, the demo and the bench.

TensorFlow's package has a few of XLA's sources, and these four are what that jaxlib was built
from. `./dev` puts them into the folder that JAXSTACK_DEV_XLA names.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

RNG = "xla/backends/cpu/runtime/rng_state_lib.cc"
ASYNC_VALUE = "xla/tsl/concurrency/async_value.cc"
SORT = "xla/backends/cpu/runtime/sort_lib.cc"
SOURCES = [RNG, ASYNC_VALUE, SORT, "xla/executable_run_options.cc"]

PROGRAM = "import jax; print(jax.jit(lambda: jax.lax.rng_uniform(0., 1., (3,)))())"

RECIPE = """\
version = 1
name = "xla"
[wheels.jaxlib]
distribution = "jaxlib"
payload = ["jaxlib/*.so"]
"""

SETTINGS = """\
version = 1
[prebuilt]
wheels = ["jaxlib==0.9.1", "jax==0.9.1"]
commit = "HEAD"
compile_commands = "build/compile_commands.json"
"""

FLAGS = [
    "-std=c++17",
    "-O2",
    "-fPIC",
    "-DNDEBUG",
    "-mavx",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
    "-fmerge-all-constants",
    "-fstack-protector",
    "-fno-omit-frame-pointer",
    "-D_FORTIFY_SOURCE=1",
    "-w",
]


def packages() -> Path:
    return Path(os.environ["JAXSTACK_DEV_XLA"])


def release_headers() -> list[str]:
    """The C and C++ libraries of the release, in place of this machine's."""
    system = packages() / "toolchain/x86_64-conda-linux-gnu"
    folders = [system / "include/c++/8.5.0" / name for name in ("", system.name, "backward")]
    return [f"--sysroot={system}/sysroot", "-nostdinc++", *(f"-isystem{each}" for each in folders)]


def write_commands(project: Path, headers: list[str], launcher: Path | None = None) -> None:
    """Files are named as in the release's build, since its libraries hold those names."""
    compiler = [str(packages() / "toolchain/bin/clang-18"), "--no-default-config", "-xc++"]
    folders = ["external/xla", "external/com_google_absl"]
    if launcher:
        compiler.insert(0, str(launcher))
    arguments = [*compiler, *FLAGS, *headers, *(f"-I{folder}" for folder in folders)]
    commands = [
        {"directory": str(project / "build"), "file": file, "arguments": [*arguments, "-c", file]}
        for file in (f"external/xla/{source}" for source in SOURCES)
    ]
    (project / "build/compile_commands.json").write_text(json.dumps(commands, indent=2))


def create(project: Path) -> None:
    tensorflow = packages() / "tensorflow"
    for source in SOURCES:
        (project / source).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tensorflow / "xla_aot_runtime_src" / source, project / source)
        header = Path(source).with_suffix(".h")
        shutil.copy(tensorflow / "include" / header, project / header)
    external = project / "build/external"
    external.mkdir(parents=True)
    (external / "xla").symlink_to("../..")
    (external / "com_google_absl").symlink_to(tensorflow / "include")
    write_commands(project, release_headers())
    (project / "stack.toml").write_text(RECIPE)
    (project / "jaxstack.toml").write_text(SETTINGS)
    (project / ".gitignore").write_text("/build\n/.venv\n/jaxstack.toml\n")
    identity = ["-c", "user.name=XLA", "-c", "user.email=xla@invalid"]
    for command in ["init"], ["add", "."], [*identity, "commit", "--message=XLA, as published"]:
        subprocess.run(["git", *command], cwd=project, check=True, capture_output=True)


def unpack(wheel: Path, folder: Path) -> None:
    """Only the sources, and the headers that they may read."""
    wanted = [f"include/{name}/" for name in ("absl", "xla", "tsl", "Eigen", "unsupported")]
    starts = tuple(f"tensorflow/{name}" for name in ("xla_aot_runtime_src/", *wanted))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.startswith(starts)])


if __name__ == "__main__":
    if sys.argv[1] == "unpack":
        unpack(Path(sys.argv[2]), Path(sys.argv[3]))
    else:
        create(Path(sys.argv[2]).resolve())
