#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "config/recipe.h"
#include "graft/graft_folder.h"
#include "sources/source_state.h"
#include "util/error.h"

namespace jaxstack {

// One of the recipe's wheels as its maker published it, unpacked in a folder that nothing writes.
struct PublishedWheel {
  const WheelRecipe* recipe = nullptr;
  std::string distribution;
  std::string version;
  fs::path folder;
  std::map<std::string, std::string> files;  // The SHA-256 of each, by path from site-packages.
  Strings libraries;                         // Those of them that may take a graft.
  // Whether the wheel itself says that it was built from the base's commits. Otherwise only proofs
  // speak for them.
  bool records_base = false;
  std::string entry = {};  // The item of `prebuilt.wheels` that names it.
};

// A checkout, and what the published wheels were built from.
struct SourceBase {
  Source source;
  std::string commit;  // In that checkout. It includes the patches that the stack carries.
};

// What a prebuilt workspace starts from.
struct PublishedBase {
  std::vector<PublishedWheel> wheels;
  std::vector<SourceBase> sources;  // As `sources_of` gives them.
};

// One library of a published wheel, with what is kept to graft onto it.
class PublishedLibrary {
 public:
  // `path` is from site-packages.
  PublishedLibrary(const PublishedWheel& wheel, std::string path);

  const PublishedWheel& wheel() const { return wheel_; }
  const std::string& path() const { return path_; }
  std::string name() const { return fs::path(path_).filename(); }
  const GraftFolder& folder() const { return folder_; }

  // Indexes it if need be. Throws `needs_own_build` if it takes no graft, since then nothing tells
  // which sources it holds.
  const BaseLibrary& base();
  // Whether it was linked from a source of this file name.
  bool holds(const std::string& source_name) { return !base().file_symbols(source_name).empty(); }

 private:
  const PublishedWheel& wheel_;
  std::string path_;
  GraftFolder folder_;
  std::unique_ptr<BaseLibrary> base_;
};

std::deque<PublishedLibrary> libraries_of(const PublishedWheel& wheel);
std::deque<PublishedLibrary> libraries_of(const PublishedBase& base);

// The end of a refresh that cannot bring an edit into the published wheels.
struct NeedsOwnBuild : Error {
  using Error::Error;
};

// `why` is a clause, and `cure` a clause for what may help short of a build.
inline NeedsOwnBuild needs_own_build(const std::string& why,
                                     const std::string& cure = "undo that change") {
  return NeedsOwnBuild("the published wheels cannot carry this: " + why,
                       cure + ", or run `jaxstack develop --no-prebuilt` to build from source");
}

}  // namespace jaxstack
