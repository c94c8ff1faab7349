#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "util/file.h"

namespace jaxstack {

// The name of a file that is absent at first, and goes when this does.
class ScratchFile {
 public:
  explicit ScratchFile(fs::path path) : path_(std::move(path)) { fs::remove(path_); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// A new hidden folder that goes, with all that is in it, when this does.
class ScratchFolder {
 public:
  explicit ScratchFolder(const fs::path& parent = fs::temp_directory_path()) {
    std::string name = parent / ".jaxstack-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw file_error("write into", parent);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace jaxstack
