#include "util/byte_source.h"

#include <sys/mman.h>

namespace jaxstack {

MappedFile::MappedFile(const fs::path& path) : path_(path) {
  const File file = File::open(path);
  info_ = file.info();
  const auto size = static_cast<std::size_t>(info_.st_size);
  if (size == 0) return;
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (start == MAP_FAILED) throw file_error("read", path);
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release() const {
  madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace jaxstack
