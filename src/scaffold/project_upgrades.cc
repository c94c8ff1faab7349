#include "scaffold/project_upgrades.h"

#include "util/embedded.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

struct TextEdit {
  const char* path;
  const char* before;
  const char* after;
};

// Edits for the stable ABI, which are made together or not at all: half of them would give a wheel
// the wrong tag.
struct BuildUpgrade {
  const char* by_hand;
  std::vector<TextEdit> edits;
};

BuildUpgrade upgrade_of_pip_build() {
  return {
      "For one pip wheel that serves Python 3.12 and later, take `STABLE_ABI` of setup.py and "
      "`jaxkit_add_module` of CMakeLists.txt from a new project",
      {{"setup.py", "TARGETS\", \"\")\n", R"(TARGETS", "")
# As `jaxkit_add_module` decides it. One wheel then serves every later Python too.
STABLE_ABI = sys.version_info >= (3, 12) and "t" not in sys.abiflags
STABLE_ABI &= os.environ.get("JAXKIT_STABLE_ABI") != "0"
)"},
       {"setup.py", "BuildWithCMake},\n)", R"(BuildWithCMake},
    options={"bdist_wheel": {"py_limited_api": "cp312"}} if STABLE_ABI else {},
))"},
       {"CMakeLists.txt", "nanobind_add_module(_native python/",
        "jaxkit_add_module(_native python/"}}};
}

BuildUpgrade upgrade_of_workspace_rules() {
  constexpr const char* kRules = "third_party/jaxkit/bazel/python_env.bzl";
  return {
      "For one wheel that serves Python 3.12 and later, take the lines on the stable ABI in "
      "third_party/jaxkit/bazel/python_env.bzl from a new project",
      {{kRules, "    \"abi\": version",
        R"(    "has_stable_abi": sys.version_info >= (3, 12) and "t" not in sys.abiflags,
    "abi": version)"},
       {kRules, "aliasing\"],\n", "aliasing\"],\n    defines = %r,\n"},
       {kRules, R"(    ctx.file("BUILD.bazel", _BUILD % version.strip("\"'")))",
        R"(    is_stable = found["has_stable_abi"] and ctx.os.environ.get("JAXKIT_STABLE_ABI") != "0"
    ctx.file("BUILD.bazel", _BUILD % (version.strip("\"'"), ["Py_LIMITED_API=0x030C0000"] if is_stable else [])))"},
       {kRules, R"(found["abi"],)", R"("cp312-abi3" if is_stable else found["abi"],)"},
       {kRules, R"("PYTHON_VERSION"])", R"("PYTHON_VERSION", "JAXKIT_STABLE_ABI"])"}}};
}

std::string text_of(const fs::path& file) {
  return plain_text(read_file_if_present(file).value_or(""));
}

void plan_build_upgrade(const fs::path& project, const BuildUpgrade& upgrade,
                        ProjectUpgrades& plan) {
  const std::string first = text_of(project / upgrade.edits[0].path);
  if (first.empty() || contains(first, "STABLE_ABI")) return;
  ProjectFiles texts;
  for (const TextEdit& edit : upgrade.edits) {
    std::string& text = texts.try_emplace(edit.path, text_of(project / edit.path)).first->second;
    const std::size_t place = text.find(edit.before);
    if (place == std::string::npos || place != text.rfind(edit.before)) {
      plan.left.emplace_back(upgrade.by_hand);
      return;
    }
    text = replace_all(text, edit.before, edit.after);
  }
  for (const auto& [path, text] : texts)
    plan.changes.push_back({path, KitChange::Kind::merged, text});
}

}  // namespace

ProjectUpgrades plan_project_upgrades(
    const fs::path& project, const std::string& package,
    const std::function<std::string(const std::string&)>& as_created) {
  ProjectUpgrades plan;
  plan_build_upgrade(project, upgrade_of_pip_build(), plan);
  // With modules, these rules are the kit's, and are merged like the rest of it.
  if (!fs::exists(project / "MODULE.bazel"))
    plan_build_upgrade(project, upgrade_of_workspace_rules(), plan);

  const std::string bridge = fmt::format("python/{}/_ffi.py", package);
  const std::string yours = text_of(project / bridge);
  if (package.empty() || contains(yours, "_jaxkit")) return plan;
  if (yours == as_created(bridge)) {
    const std::string latest(embedded_folder("templates/project").at("python/myproject/_ffi.py"));
    plan.changes.push_back(
        {bridge, KitChange::Kind::replaced, replace_all(latest, "myproject", package)});
  } else {
    plan.left.push_back(fmt::format("To get `operation`, take {} from a new project", bridge));
  }
  return plan;
}

}  // namespace jaxstack
