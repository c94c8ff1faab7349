#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "util/file.h"

namespace jaxstack {

// Bytes that can be read at any offset, wherever they are kept.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // For messages.
  virtual std::string name() const = 0;
  virtual std::uint64_t size() const = 0;
  // Reads exactly `size` bytes.
  virtual void read_at(std::uint64_t offset, void* buffer, std::size_t size) const = 0;
  // All of them, if they are in memory; else nothing.
  virtual std::string_view bytes() const { return {}; }
};

// The bytes of a file, at the size that it had when opened.
class FileBytes : public ByteSource {
 public:
  explicit FileBytes(const fs::path& path) : file_(File::open(path)), size_(file_.size()) {}

  const File& file() const { return file_; }
  std::string name() const override { return file_.path(); }
  std::uint64_t size() const override { return size_; }
  void read_at(std::uint64_t offset, void* buffer, std::size_t size) const override {
    file_.read_at(offset, buffer, size);
  }

 private:
  File file_;
  std::uint64_t size_;
};

// A file in memory, of which only the pages that are used get read. It must not shrink meanwhile.
class MappedFile : public ByteSource {
 public:
  explicit MappedFile(const fs::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() override;

  std::string name() const override { return path_; }
  std::uint64_t size() const override { return bytes_.size(); }
  void read_at(std::uint64_t offset, void* buffer, std::size_t size) const override {
    text(offset, size).copy(static_cast<char*>(buffer), size);
  }
  const struct stat& info() const { return info_; }
  std::string_view bytes() const override { return bytes_; }

  // `count` items at an offset. Throws unless they lie inside the file, aligned.
  template <typename T>
  std::span<const T> items(std::uint64_t offset, std::uint64_t count) const {
    if (count == 0) return {};
    if (offset > bytes_.size() || count > (bytes_.size() - offset) / sizeof(T) ||
        offset % alignof(T) != 0)
      throw Error(path_.string() + " is damaged: a table lies outside it");
    return {reinterpret_cast<const T*>(bytes_.data() + offset), count};
  }
  std::string_view text(std::uint64_t offset, std::uint64_t size) const {
    const std::span<const char> letters = items<char>(offset, size);
    return {letters.data(), letters.size()};
  }

  // Gives back the pages that have been read, for a reader that goes through a large table once.
  void release() const;

 private:
  fs::path path_;
  struct stat info_ {};
  std::string_view bytes_;
};

}  // namespace jaxstack
