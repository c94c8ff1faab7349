#pragma once

#include <deque>
#include <memory>
#include <string>

#include "graft/graft_folder.h"
#include "prebuilt/published.h"

namespace jaxstack {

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

}  // namespace jaxstack
