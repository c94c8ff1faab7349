#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "binary/linkage.h"
#include "wheel/policy.h"
#include "wheel/wheel_file.h"

namespace jaxstack {

// A program or shared library in a wheel.
struct WheelBinary {
  std::string path;
  Linkage linkage;
  std::map<std::string, std::string> symbol_of_version;  // One import for each needed version.
  Strings restricted_imports;                            // Those that a policy may forbid.
  std::set<std::string> gpu_targets;
};

// What one pass over every byte of a wheel finds.
struct WheelContents {
  fs::path file;
  WheelName name;
  WheelInfo info;
  std::string architecture;           // Of its tag, or else of its binaries.
  std::vector<WheelBinary> binaries;  // Those for that architecture.
  Strings foreign_binaries;           // For other CPUs.
  Record files;                       // As they really are.

  // Throws if anything in it is damaged.
  static WheelContents read(const fs::path& file, bool with_gpu_targets);

  // Where RECORD and the files disagree.
  Strings record_problems() const;
  // Where the file's name, WHEEL and METADATA disagree.
  Strings naming_problems() const;
};

// A member's path from site-packages, once it is installed.
std::string installed_path(const std::string& member);

}  // namespace jaxstack
