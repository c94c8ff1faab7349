#pragma once

#include <unistd.h>

#include "util/file.h"
#include "util/secrets.h"

namespace jaxstack {

// A new file for a child's output. It loses its secrets when this goes, or else goes too.
class ChildLog : public File {
 public:
  explicit ChildLog(const fs::path& path) : File(File::create(path, 0644)) {}
  ChildLog(const ChildLog&) = delete;
  ChildLog& operator=(const ChildLog&) = delete;
  ~ChildLog() {
    try {
      hide_secrets_in_file(path());
    } catch (const std::exception&) {
      unlink(path().c_str());
    }
  }
};

}  // namespace jaxstack
