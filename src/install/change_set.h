#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "install/inspection.h"
#include "install/object_store.h"

namespace jaxstack {

// One input that keeps a wheel from being patched.
struct InputChange {
  enum class Kind : std::uint8_t { added, removed, changed, relinked, displaced };

  std::string input;
  Kind kind = Kind::changed;
};

// Why a whole wheel must be installed.
struct Reason {
  enum class Cause : std::uint8_t {
    none,
    asked_for,
    inputs_hidden,
    build_py_unasked,
    not_intact,
    settings_changed,
    packed_unsettled,
    inputs_changed,
    packaging_changed,
  };

  Cause cause = Cause::none;
  Installed installed = {};              // For `not_intact`.
  Strings settings = {};                 // For `settings_changed`, by label.
  std::vector<InputChange> inputs = {};  // For `inputs_changed`.

  // As a clause; "" for `none`.
  std::string describe() const;
};

// A library, mostly in Bazel's output folder, which gets a search path on its way.
struct LibraryCopy {
  fs::path file;
  std::string digest;
  bool digest_is_sha256 = true;
  std::int64_t built_at = 0;
  SearchPath search_path = {};
};

// A file of a published wheel, in its pristine folder.
struct PublishedFile {
  fs::path file;
  std::string sha256;
};

// A file that is ready to be renamed into the environment.
struct StagedFile {
  fs::path file;
  std::string sha256;
};

// What a replaced file gets: Bazel's library, a text, a saved build's or a published file, or a hot
// library.
using NewContent = std::variant<LibraryCopy, std::string, SavedFile, PublishedFile, StagedFile>;

// What is to happen to one wheel in the environment.
struct ChangeSet {
  enum class Kind : std::uint8_t {
    keep,
    replace_files,
    install_wheel,
    up_to_bazel,  // Only in a dry run: one of the above.
  };

  std::string wheel;
  Kind kind = Kind::keep;
  Reason reason = {};
  // By path from site-packages. RECORD is brought up to date unless it is among them.
  std::map<std::string, NewContent> files = {};
  Strings removed = {};
  // What the receipt will say, but for the new files' hashes and signatures. A whole wheel's is
  // made when that has been packed.
  Receipt receipt = {};

  // One line, for a dry run.
  std::string describe() const;
};

}  // namespace jaxstack
