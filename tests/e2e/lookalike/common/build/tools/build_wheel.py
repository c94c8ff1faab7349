"""Packs a wheel the way JAX's tools do: dated versions, recorded commits, patchelf."""

import argparse
import datetime
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, os.path.dirname(__file__))
from pack_wheel import pack

RUNPATH = "$ORIGIN/../rocm/lib:$ORIGIN/../../rocm/lib:/opt/rocm/lib"

parser = argparse.ArgumentParser()
for flag in ("kind", "version", "output_path", "platform_version", "use_local_xla", "xla-commit"):
    parser.add_argument(f"--{flag}", default="")
parser.add_argument("--backend", default="rocm")
parser.add_argument("--srcs", action="append")
args, _ = parser.parse_known_args()

version = args.version + os.environ.get("WHEEL_VERSION_SUFFIX", "")
released = os.environ.get("JAX_RELEASE") and not os.environ.get("JAX_NIGHTLY")
if version == args.version and not released:
    version += ".dev" + os.environ.get("TODAY", f"{datetime.date.today():%Y%m%d}")
if extra := os.environ.get("ROCM_VERSION_EXTRA"):
    version += f"+rocm{extra}"

platform = args.backend + args.platform_version
name, package, requires = {
    "jaxlib": ("jaxlib", "jaxlib", []),
    "plugin": (f"jax_{platform}_plugin",) * 2 + ([f"jax-{platform}-pjrt=={version}"],),
    "pjrt": (f"jax_{platform}_pjrt", f"jax_plugins/xla_{platform}", []),
}[args.kind]
if args.backend == "cuda" and args.kind == "plugin":
    requires.append('six; extra == "with-cuda"')

with tempfile.TemporaryDirectory() as staging:
    files = []
    for source in map(Path, args.srcs):
        member = source.name.replace("pjrt_c_api_gpu_plugin", f"xla_{args.backend}_plugin")
        copy = shutil.copyfile(source, Path(staging, member))
        if args.xla_commit and source.suffix == ".so":
            subprocess.run(["patchelf", "--set-rpath", RUNPATH, copy], check=True)
        files.append([f"{package}/{member}", copy])
    commit = args.xla_commit
    if args.use_local_xla:
        git = ["git", "-C", args.use_local_xla, "rev-parse", "HEAD"]
        commit = subprocess.check_output(git, text=True).strip()
    # A kernel plugin has no __init__.py.
    info = Path(staging, "commit_info.py" if args.kind == "plugin" else "__init__.py")
    info.write_text(f"commits = {{'ROCm/xla': {commit!r}}}\n")
    files.append([f"{package}/{info.name}", info])
    os.makedirs(args.output_path, exist_ok=True)
    pack(Path(args.output_path, f"{name}-{version}-py3-none-any.whl"), files, requires)
