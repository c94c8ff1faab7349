#pragma once

#include <zip.h>

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "util/byte_source.h"
#include "util/file.h"

namespace jaxstack {

// One file of an archive, as its directory describes it.
struct Member {
  std::uint64_t index = 0;
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint32_t crc = 0;
  bool is_deflated = false;
  std::uint32_t mode = 0;  // Its permissions.
};

// A wheel's zip archive, open for reading. Each thread needs its own.
class Archive {
 public:
  // Ten times the largest published wheels, those of the GPU vendors' libraries.
  static constexpr std::uint64_t kMaxBytes = std::uint64_t{64} << 30;
  static constexpr std::uint64_t kMaxMembers = 1'000'000;

  // For going through an archive in its order.
  static constexpr std::size_t kBulkBuffer = 1 << 20;

  // Refuses an archive whose directory is damaged or unsafe to unpack.
  explicit Archive(const fs::path& path, std::size_t buffer_bytes = 4096);

  const fs::path& path() const { return path_; }
  zip_t* handle() const { return zip_.get(); }
  // The files, in the archive's order.
  const std::vector<Member>& members() const { return members_; }

  // The Error to throw, which names the archive.
  Error invalid(const std::string& problem) const;

 private:
  Member describe(std::uint64_t index) const;

  fs::path path_;
  std::vector<char> buffer_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::vector<Member> members_;
};

// One file of an archive, read at any offset in constant memory and with nothing on disk. It
// notes the inflater's state at intervals, and goes back to the nearest note.
class MemberReader : public ByteSource {
 public:
  MemberReader(const Archive& archive, const Member& member);
  ~MemberReader() override;

  std::string name() const override;
  std::uint64_t size() const override { return member_.size; }
  void read_at(std::uint64_t offset, void* buffer, std::size_t size) const override;

  // Reads all of it, checks its size and CRC, and returns its SHA-256. Call it before `read_at`.
  std::string verify() const;
  // The same for a file of metadata, and returns its content.
  std::string text() const;

 private:
  class Stream;

  const Archive& archive_;
  const Member& member_;
  std::unique_ptr<Stream> stream_;
};

// Writes an archive that depends only on its members' names, modes and bytes. The file is
// written in `finish`; what is added must stay readable until then.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(const fs::path& path);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;

  // Without unpacking it.
  void copy(const Archive& source, const Member& member);
  // These two take the name and the mode of `like`.
  void add_file(const Member& like, const fs::path& content);
  void add_text(const Member& like, const std::string& content);
  void finish();

 private:
  zip_uint64_t add(const Member& like, zip_source_t* source);
  Error failure() const;

  zip_int64_t serve(void* data, zip_uint64_t size, zip_source_cmd_t command);

  fs::path path_;
  std::vector<char> buffer_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  zip_error_t error_ = {};
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
};

}  // namespace jaxstack
