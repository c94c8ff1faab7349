#pragma once

#include <map>
#include <string>
#include <vector>

#include "util/file.h"
#include "util/text.h"
#include "wheel/record.h"

namespace jaxstack {

// A distribution on Python's path, as its `.dist-info` or `.egg-info` describes it.
class InstalledDistribution {
 public:
  explicit InstalledDistribution(fs::path info_folder);
  // Those with a `.dist-info`. The name may be a pattern. More than one of a name means that an
  // installer was interrupted or bypassed.
  static std::vector<InstalledDistribution> find(const fs::path& site_packages,
                                                 const std::string& normalized_name);

  const fs::path& info_folder() const { return info_folder_; }
  fs::path record_path() const { return info_folder_ / "RECORD"; }
  fs::path site() const { return info_folder_.parent_path(); }
  // As it was when first asked for; empty if it has none.
  const Record& record() const;
  const std::string& name() const { return name_; }  // Normalized.
  const std::string& version() const { return version_; }
  // The values of a field, named in lower case, of METADATA or of WHEEL.
  Strings field(const std::string& key, const char* file = "METADATA") const;
  bool is_from_conda() const { return installer() == "conda"; }
  bool is_editable() const;
  // Whether it was installed from a file or a URL, and not by name from an index.
  bool is_from_file() const { return fs::exists(info_folder_ / "direct_url.json"); }
  // "version 1.0 from a package index, by pip".
  std::string provenance() const;

 private:
  std::string text_of(const char* file) const;
  std::string installer() const { return trim(text_of("INSTALLER")); }

  fs::path info_folder_;
  std::string name_;
  std::string version_;
  mutable std::optional<Record> record_;
};

// Whether a path from site-packages is one that an installer writes of its own, as it does RECORD.
bool is_installer_note(const fs::path& path);
// Whether it is a distribution's RECORD.
bool is_record(const fs::path& path);

// The SHA-256 of each file that came out of the wheel, by its path from site-packages. What
// installers add (bytecode, scripts, their own notes) is left out.
std::map<std::string, std::string> wheel_contents(const Record& record);

// The outermost importable names among these paths, each with the file that it should load.
// Below a namespace package the names are dotted.
std::map<std::string, std::string> top_level_modules(const Strings& paths);

// Files in site-packages that are not among `paths` but that Python prefers to one that is,
// such as `m.cpython-312-x86_64-linux-gnu.so` beside `m.so`.
Strings preferred_siblings(const fs::path& site_packages, const Strings& paths);

// Removes these files, their bytecode, and the folders that become empty.
void remove_installed_files(const fs::path& site_packages, const Strings& paths);

}  // namespace jaxstack
