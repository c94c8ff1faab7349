"""A project of XLA's weight, made from packages: XLA's real headers, and LLVM's real objects."""

import os
import random
import re
from collections.abc import Iterator
from pathlib import Path

from measure import run

PACKAGES = Path(os.environ.get("JAXSTACK_DEV_HOT", ""))
TENSORFLOW = PACKAGES / "tensorflow"
INCLUDES = [
    "",
    "external/com_googlesource_code_re2",
    "external/highwayhash",
    "external/farmhash_archive/src",
]
# Programs, tests and drivers, which define the same names twice or abort the load.
LEFT_OUT = re.compile(
    "TableGen|Tblgen|Test|Exegesis|Fuzz|Debuginfod|BOLT|findAll|MlirOptMain|OptDriver|CFIVerify"
    "|WindowsManifest|RunnerUtils|clangd|clang(Tidy|Daemon|Pseudo|Doc|Include|Move|Query|Change"
    "|Reorder|Apply|Handle)"
)

EXPORTS = """{ global: simplify_*; LLVM*; mlir*; _ZN5clang25ExecuteCompilerInvocation*;
  _ZN4mlir*register*; _ZN4mlir*create*Pass*; local: *; };
"""

BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools:wheel.bzl", "wheel")

cc_binary(
    name = "libheavy.so",
    srcs = ["typical.cc", "other.cc", "huge.cc"] + glob(["objects/**/*.o"]),
    additional_linker_inputs = ["exports.lds"],
    copts = ["-w", "-mavx", "-DEIGEN_MAX_ALIGN_BYTES=64"],
    linkopts = [
        "-Wl,--version-script=heavy/exports.lds",
        "-L{tensorflow}",
        "-Wl,-rpath,{tensorflow}",
    ] + ["-l:lib" + name for name in [
        "tensorflow_cc.so.2", "tensorflow_framework.so.2", "z.so.1", "zstd.so.1", "ffi.so.8",
        "z3.so.4", "edit.so.2",
    ]],
    linkshared = True,
)

wheel(name = "wheel", distribution = "heavy", libraries = ["libheavy.so"], version = "1")
"""

RECIPE = """\
version = 1
name = "heavy"
[python]
requirements = ["jax>=0.6", "nanobind>=2.4,<4"]
[bazel]
options = ["--repo_env=PYTHON_BIN_PATH={python}", "--repo_env=PYTHON_VERSION={python_version}"]
[wheels.heavy]
distribution = "heavy"
target = "//heavy:wheel"
payload = ["heavy/*.so"]
"""

# It notes when each compile of a source starts and ends.
COMPILER = """#!/bin/bash
start=$EPOCHREALTIME
{clang} "$@" || exit
[[ " $* " != *" -c heavy/"* && $* != *object.d* ]] || echo "$start $EPOCHREALTIME" >{log}
"""

PASS = """\
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "xla/hlo/ir/hlo_computation.h"
#include "xla/hlo/ir/hlo_instruction.h"
#include "xla/hlo/ir/hlo_module.h"
OWN_INCLUDES
#include "xla/hlo/parser/hlo_parser.h"
#include "xla/hlo/pass/hlo_pass_interface.h"
#include "xla/service/pattern_matcher.h"

namespace NAME {

namespace m = xla::match;
using xla::HloInstruction;

class Simplifier : public xla::HloModulePass {
 public:
  absl::string_view name() const override { return "NAME"; }
  using HloPassInterface::Run;
  absl::StatusOr<bool> Run(xla::HloModule* module,
                           const absl::flat_hash_set<absl::string_view>& threads) override;
  absl::flat_hash_map<std::string, int> uses;
};

RULES

absl::StatusOr<bool> Simplifier::Run(xla::HloModule* module,
                                     const absl::flat_hash_set<absl::string_view>& threads) {
  for (xla::HloComputation* computation : module->MakeNonfusionComputations(threads)) {
    for (HloInstruction* at : computation->MakeInstructionPostOrder()) {
      for (auto* rule : {NAMES}) {
        TF_ASSIGN_OR_RETURN(const bool is_used, rule(at, *this));
        if (is_used) break;
      }
    }
  }
  return !uses.empty();
}

}  // namespace NAME

DECLARATION
extern "C" __attribute__((visibility("default"))) int simplify_NAME(const char* text) {
  auto module = xla::ParseAndReturnUnverifiedModule(text);
  if (!module.ok() || !NAME::Simplifier().Run(module->get()).ok()) return -1;
  return (*module)->instruction_count() + RESULT;
}
"""

RULE = """\
absl::StatusOr<bool> Rule{number}(HloInstruction* at, Simplifier& pass) {{
  HloInstruction *a = nullptr, *b = nullptr;
  if (!Match(at, {pattern}) || a == nullptr) return false;
  VLOG(3) << "rule {number} meets " << at->ToString();
  ++pass.uses[absl::StrCat("rule ", {number})];
  TF_RETURN_IF_ERROR(at->parent()->ReplaceInstruction(at, a));
  return true;
}}
"""

# Most of a real pass's lines build instructions. They cost the optimiser more than the parser.
REWRITE = """\
absl::StatusOr<bool> Rule{number}(HloInstruction* at, Simplifier& pass) {{
  if (at->opcode() != xla::HloOpcode::kTranspose || at->unique_id() != {number}) return false;
  HloInstruction* a = at->mutable_operand(0);
  TF_RET_CHECK(a->shape().IsArray()) << a->ToString();
  absl::flat_hash_map<int64_t, int64_t> places;
  absl::flat_hash_set<int64_t> seen;
  std::vector<int64_t> order;
  xla::DimensionVector sizes;
  for (int64_t i = 0; i < a->shape().dimensions_size(); ++i) {{
    const int64_t dimension = at->dimensions(i);
    CHECK_LT(dimension, {number}) << at->name();
    if (!seen.insert(dimension).second) continue;
    places[dimension] = i;
    order.push_back(dimension);
    sizes.push_back(a->shape().dimensions(dimension));
  }}
  absl::c_stable_sort(order);
  for (int64_t& dimension : order) dimension = places.at(dimension);
  const xla::Shape shape = xla::ShapeUtil::MakeShape(a->shape().element_type(), sizes);
  HloInstruction* flat = at->AddInstruction(HloInstruction::CreateReshape(shape, a));
  HloInstruction* turned = at->AddInstruction(HloInstruction::CreateTranspose(shape, flat, order));
  VLOG(3) << "rule {number} turns " << flat->ToString() << " into " << turned->ToString();
  ++pass.uses[absl::StrCat("rule ", {number})];
  TF_RETURN_IF_ERROR(at->parent()->ReplaceInstruction(at, turned));
  return true;
}}
"""

# The rules of each kind. `huge` costs about what XLA's algebraic simplifier does.
SIZES = {"typical": (2, 0), "other": (2, 0), "huge": (100, 300)}
# Neighbours include much the same, but neither includes all that the other does.
OWN_INCLUDES = {
    "typical": ["absl/strings/str_split.h", "xla/hlo/ir/hlo_casting_utils.h"],
    "other": ["absl/container/btree_map.h", "xla/hlo/utils/hlo_query.h", "xla/literal_util.h"],
    "huge": ["xla/hlo/ir/hlo_instructions.h", "xla/permutation_util.h"],
}

PROGRAM = """
import ctypes, importlib.util, sys
(folder,) = importlib.util.find_spec("heavy").submodule_search_locations
library = ctypes.CDLL(folder + "/libheavy.so")
text = b"ENTRY e { a = f32[] parameter(0) \\n b = f32[] negate(a) \\n ROOT c = f32[] negate(b) }"
print(library["simplify_" + sys.argv[1]](text))
"""


def patterns() -> Iterator[str]:
    yield "m::Negate(m::Negate(m::Op(&a)))"
    choose = random.Random(0).choice
    pairs = ["AddAnyOrder", "Subtract", "MultiplyAnyOrder", "Divide", "Maximum"]
    singles = ["Negate", "Exp", "Log", "Abs", "Sqrt"]
    tests = [
        "",
        ".WithOneUse()",
        ".WithOneUser()",
        ".IsNonConstant()",
        ".WithShape(m::Shape().IsScalar())",
    ]
    while True:
        left = f"m::{choose(singles)}(m::Op(&a){choose(tests)}){choose(tests)}"
        yield f"m::{choose(pairs)}({left}, m::Op(&b){choose(tests)})"


def source(name: str, number: int, needs_link: bool = False) -> str:
    """Its function gives 1 + number. A graft cannot add a section of its own naming."""
    matching, rewriting = SIZES[name]
    rules = [
        RULE.format(number=i, pattern=p) for i, p in zip(range(matching), patterns(), strict=False)
    ]
    rules += [REWRITE.format(number=matching + i) for i in range(rewriting)]
    text = PASS
    for mark, value in {
        "OWN_INCLUDES": "\n".join(f'#include "{header}"' for header in OWN_INCLUDES[name]),
        "RULES": "\n".join(rules),
        "NAMES": ", ".join(f"Rule{i}" for i in range(len(rules))),
        "NAME": name,
        "DECLARATION": f'[[gnu::section("own")]] static volatile int added = {number};'
        if needs_link
        else "",
        "RESULT": "added" if needs_link else str(number),
    }.items():
        text = text.replace(mark, value)
    return text


def archive_members(archive: Path) -> Iterator[bytes]:
    """`ar x` would lose those that have the same name."""
    data, at = archive.read_bytes(), 8
    while at < len(data):
        size = int(data[at + 48 : at + 58])
        if data[at + 60 : at + 64] == b"\x7fELF":
            yield data[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def create(project: Path, log: Path) -> None:
    run("jaxstack", "new", project)
    heavy = project / "heavy"
    for archive in (PACKAGES / "llvm/usr/lib/llvm-19/lib").glob("*.a"):
        if not LEFT_OUT.search(archive.stem):
            (heavy / "objects" / archive.stem).mkdir(parents=True)
            for number, member in enumerate(archive_members(archive)):
                (heavy / "objects" / archive.stem / f"{number}.pic.o").write_bytes(member)
    (heavy / ".gitignore").write_text("objects/\n")
    (heavy / "exports.lds").write_text(EXPORTS)
    (heavy / "BUILD.bazel").write_text(BUILD.format(tensorflow=TENSORFLOW))
    for name in SIZES:
        (heavy / f"{name}.cc").write_text(source(name, 0))
    # As many files and folders as checkouts of JAX and XLA have together.
    for number in range(12_000):
        folder = project / f"tree/part{number % 30}/unit{number % 900}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.h").write_text(f"int f{number}();\n")
    (project / "stack.toml").write_text(RECIPE)
    # Packing is set-up here, not what is measured.
    packer = project / "tools/pack_wheel.py"
    packer.write_text(packer.read_text().replace("ZIP_DEFLATED", "ZIP_STORED"))

    compiler = log.with_name("bin") / "clang"
    compiler.parent.mkdir()
    compiler.write_text(COMPILER.format(clang=PACKAGES / "clang/bin/clang-18", log=log))
    compiler.chmod(0o755)
    compiler.with_name("ld.lld").symlink_to(PACKAGES / "clang/bin/ld.lld")
    headers = ":".join(str(TENSORFLOW / "include" / folder) for folder in INCLUDES)
    (project / ".bazelrc.user").write_text(
        f"build --spawn_strategy=local --repo_env=CC={compiler}\n"
        f"build --repo_env=CPLUS_INCLUDE_PATH={headers} --action_env=CPLUS_INCLUDE_PATH={headers}\n"
    )
    run("git", "add", "--all", cwd=project)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@invalid", "-c", "gc.auto=0"]
    run("git", *identity, "commit", "--message", "Add the weight", cwd=project)


def count_objects(project: Path) -> int:
    return sum(1 for _ in project.glob("heavy/objects/*/*.o"))


def grow_to(project: Path, count: int) -> None:
    """Adds objects of 15 functions each, which the linker must keep, until there are that many."""
    objects = project / "heavy/objects"
    model = objects / "model.c"
    model.write_text(
        "".join(
            f"__attribute__((retain, used)) int f{i}_XXXXXX(int x) {{ return x * {i}; }}\n"
            for i in range(15)
        )
    )
    clang = PACKAGES / "clang/bin/clang-18"
    run(clang, "-O2", "-fPIC", "-ffunction-sections", "-c", model, "-o", model.with_suffix(".x"))
    content = model.with_suffix(".x").read_bytes()
    for number in range(count_objects(project), count):
        file = objects / f"more{number % 200}/{number}.pic.o"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content.replace(b"XXXXXX", b"%06d" % number))
