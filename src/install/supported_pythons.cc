#include "install/supported_pythons.h"

#include "install/requirements.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

constexpr int kOldestPythonMinor = 9;
constexpr int kNewestPythonMinor = 30;

// The literal in `python_requires = ">=3.12"` or `requires-python = ...`; "" if there is none.
std::string python_specifiers_in(const fs::path& file) {
  for (const std::string& whole : split(read_file_if_present(file).value_or(""), "\r\n")) {
    const std::string line = whole.substr(0, whole.find('#'));
    const std::size_t name = std::min(line.find("python_requires"), line.find("requires-python"));
    const std::size_t sign = line.find('=', name);
    if (sign == std::string::npos) continue;
    std::string value = trim(line.substr(sign + 1));
    if (value.starts_with('"') || value.starts_with('\''))
      return value.substr(1, value.find(value[0], 1) - 1);
    if (file.extension() == ".cfg") return value;
  }
  return "";
}

// "3.13-ft" for requirements_lock_3_13_ft.txt, oldest first.
Strings locked_pythons(const fs::path& folder) {
  Strings versions;
  for (const fs::path& file : list_directory(folder)) {
    const std::string name = file.filename();
    if (!matches_any({"requirements_lock_3_*.txt"}, name)) continue;
    const Strings words = split(name, "_.");
    if (!version_numbers(words[3]).empty() && (words.size() == 5 || words[4] == "ft"))
      versions.push_back("3." + words[3] + (words.size() == 5 ? "" : "-ft"));
  }
  std::stable_sort(versions.begin(), versions.end(), [](const auto& left, const auto& right) {
    return version_numbers(left) < version_numbers(right);
  });
  return versions;
}

}  // namespace

SupportedPythons::SupportedPythons(const Workspace& workspace)
    : locked_(locked_pythons(workspace.bazel_workspace() / "build")),
      lock_folder_(relative_inside(workspace.bazel_workspace() / "build", workspace.root)),
      builds_by_default_(workspace.settings.prebuilt.is_on()
                             ? !workspace.settings.prebuilt.needs_no_bazel()
                             : !workspace.recipe.select({}).empty()) {
  // The stack's own limit also holds for its release and its wheels.
  const fs::path checkout = workspace.recipe.editable.source == workspace.recipe.name
                                ? workspace.root
                                : editable_checkout(workspace);
  for (const char* name : {"pyproject.toml", "setup.py", "setup.cfg"}) {
    if (checkout.empty() || !specifiers_.empty()) break;
    specifiers_ = python_specifiers_in(checkout / name);
    specifier_file_ = relative_inside(checkout / name, workspace.root);
  }
}

bool SupportedPythons::meets_specifiers(const std::string& version) const {
  // What cannot be read here is left to the installer.
  return specifiers_.empty() || !can_be_satisfied(specifiers_) ||
         can_be_satisfied(fmt::format("{},=={}.*", specifiers_, replace_all(version, "-ft", "")));
}

bool SupportedPythons::is_locked(const std::string& version) const {
  const bool tells_threading = contains(join(locked_, " "), "-ft");
  return locked_.empty() ||
         contains(locked_, tells_threading ? version : replace_all(version, "-ft", ""));
}

std::string SupportedPythons::objection(const std::string& version) const {
  if (!meets_specifiers(version))
    return fmt::format("{} requires Python {}", specifier_file_, specifiers_);
  if (builds_by_default_ && !is_locked(version)) {
    return fmt::format("{}/ has Bazel's requirements only for Python {}", lock_folder_,
                       join(locked_, ", "));
  }
  return "";
}

Strings SupportedPythons::candidates() const {
  Strings best;
  Strings others;
  for (int minor = kOldestPythonMinor; minor <= kNewestPythonMinor; ++minor) {
    const std::string version = fmt::format("3.{}", minor);
    if (objection(version).empty()) (is_locked(version) ? best : others).push_back(version);
  }
  return best.empty() ? others : best;
}

}  // namespace jaxstack
