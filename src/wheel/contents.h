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
  // The rest is read only along with those. A number is 0 where there is none, or it is unknown.
  std::string compilers = {};  // Its `.comment`.
  int ptx_major = 0;
  bool has_ffi = false;
  int ffi_minor = 0;
  int pjrt_minor = 0;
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
  // The same for what a wheel has installed, by its `.dist-info` folder.
  static WheelContents read_installed(const fs::path& info_folder);

  // Where RECORD and the files disagree.
  Strings record_problems() const;
  // Where the file's name, WHEEL and METADATA disagree.
  Strings naming_problems() const;
};

// A member's path from site-packages, once it is installed.
std::string installed_path(const std::string& member);

}  // namespace jaxstack
