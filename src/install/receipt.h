#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bazel/artifacts.h"
#include "workspace/workspace.h"

namespace jaxstack {

// A library that the packaging copies into the wheel, at most giving it another search path.
struct Library {
  std::string input;
  std::string path;  // From site-packages.
  SearchPath linked;
  SearchPath packaged;

  bool operator==(const Library&) const = default;
};

// One file of a wheel in the environment.
struct InstalledFile {
  std::string sha256;
  std::string signature;  // While the file has this one, it need not be hashed again.

  bool operator==(const InstalledFile&) const = default;
};

// The proof of one wheel in one environment.
struct Receipt {
  std::string distribution;
  std::string distribution_version;
  std::string installed_at;
  Provenance provenance;
  Inputs inputs;
  // False if a source was touched while the wheel was packed, so that its inputs prove nothing.
  bool packed_settled = true;
  std::vector<Library> payload;
  std::map<std::string, InstalledFile> files;  // By path from site-packages.
  // The paths that an install is about to write or remove, and the SHA-256 of what it writes.
  // Both are still set afterwards only if it was cut short.
  Strings pending;
  std::map<std::string, std::string> incoming;

  // Whether that installed file is a library that may be replaced by itself.
  bool in_payload(const std::string& path) const;
  // The first library of the payload that is made from this input; null if none is.
  const Library* library_from(const std::string& input) const;
  // The SHA-256 of each file, by path.
  std::map<std::string, std::string> contents() const;
  // "published as jaxlib 0.11.0, from jax 1a2b3c4d5e and xla 6f7a8b9c0d".
  std::string describe_published() const;
  bool operator==(const Receipt&) const = default;
};

void to_json(Json& json, const Receipt& receipt);
void from_json(const Json& json, Receipt& receipt);

// Tells a workspace's folders in an environment from those of others. One that holds its
// environment keeps the name when both are moved.
std::string folder_name_for(const Workspace& workspace);

// The receipts of one workspace in its environment. They are kept in the environment, so that they
// go when it does and so that other workspaces can read them. Writing needs the environment's lock.
class Receipts {
 public:
  explicit Receipts(const Workspace& workspace);

  // Where the environment has none, that of version 1, which the workspace kept for any of them.
  std::optional<Receipt> load(const std::string& wheel) const;
  void save(const std::string& wheel, const Receipt& receipt) const;
  void forget(const std::string& wheel) const;

  // Another workspace that has installed exactly these files here; empty if there is none.
  fs::path other_installer(const std::map<std::string, std::string>& contents) const;
  // The paths that other workspaces' unfinished installs of a distribution were to touch.
  Strings pending_of_others(const std::string& distribution) const;

 private:
  fs::path file_of(const std::string& wheel) const { return folder_ / (wheel + ".json"); }

  std::vector<fs::path> files_of_others() const;

  fs::path workspace_;
  fs::path folder_;
  fs::path version_1_folder_;
};

}  // namespace jaxstack
