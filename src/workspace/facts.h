#pragma once

#include <map>
#include <string>

#include "config/recipe.h"
#include "tools/python.h"
#include "workspace/workspace.h"

namespace jaxstack {

// The values of a recipe's placeholders: settings, and what is detected where they are silent.
class Facts {
 public:
  // Without a runner nothing is detected or checked, and an unknown value is empty.
  Facts(const Workspace& workspace, Python python, const Runner* runner = nullptr)
      : workspace_(workspace),
        python_(std::move(python)),
        runner_(runner),
        values_(workspace.settings.values) {}

  // Worked out when it is first asked for, so that a build for the CPU never looks for a GPU.
  std::string get(const std::string& name);
  PlaceholderLookup lookup() {
    return [this](const std::string& name) { return get(name); };
  }

  // Whether an Error was thrown for want of a GPU to detect a target from.
  bool lacks_gpu() const { return lacks_gpu_; }

  // The settings that have been detected anew, for the caller to keep.
  const SettingValues& detected() const { return detected_; }

 private:
  std::string compute(const std::string& name);
  std::string text(const std::string& key) const { return value_of<std::string>(values_, key); }
  bool is_chosen(const std::string& key) const;
  void keep(const std::string& key, Setting detected);
  std::string clang();
  std::string rocm_path();
  std::string all_targets(const std::string& usual) const;
  std::string rocm_targets();
  std::string cuda_capabilities();

  const Workspace& workspace_;
  Python python_;
  const Runner* runner_;
  SettingValues values_;
  SettingValues detected_;
  bool lacks_gpu_ = false;
  std::map<std::string, std::string> known_;
};

// The `_version = "..."` of a Python file; "" if it has none.
std::string version_in(const fs::path& file);

}  // namespace jaxstack
