#pragma once

#include <string>
#include <vector>

#include "binary/byte_edit.h"
#include "graft/base_library.h"
#include "util/lock.h"

namespace jaxstack {

// What is kept of one library to make its grafts quick: the index of its symbols, a spare copy to
// write into, and the state of the last graft's hash. All of it can be made again.
class GraftFolder {
 public:
  // The folder must be on the file system that the result is for.
  GraftFolder(fs::path library, fs::path folder);

  const fs::path& library() const { return library_; }
  const fs::path& path() const { return folder_; }

  // All that writes needs it.
  FileLock lock() const;

  bool is_prepared() const { return fs::exists(index()) && fs::exists(spare()); }
  // These two are quick if there is nothing to do. The first returns the index.
  fs::path ensure_index() const;
  void ensure_spare() const;
  // The first for a caller without the lock, which it takes only if there is no index yet.
  fs::path index_for_reading() const;

  // A name in the folder that nothing has.
  fs::path new_name() const;
  // Makes the library with these edits under that name, and returns its SHA-256.
  std::string write(const std::vector<ByteEdit>& edits, const fs::path& result) const;

 private:
  fs::path index() const;
  fs::path spare() const;
  void remove_earlier(const std::string& prefix) const;
  void require_unchanged() const;
  std::string hash(const File& library, std::span<const ByteEdit> edits) const;

  fs::path library_;
  fs::path folder_;
  std::string signature_;
};

// For reading and writing.
File open_to_edit(const fs::path& path);

}  // namespace jaxstack
