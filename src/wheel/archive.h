#pragma once

#include <zip.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "util/file.h"

namespace jaxstack {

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

  // Refuses an archive whose directory is damaged or unsafe to unpack.
  explicit Archive(const fs::path& path);

  const fs::path& path() const { return path_; }
  zip_t* handle() const { return zip_.get(); }
  // The files, in the archive's order.
  const std::vector<Member>& members() const { return members_; }

  Error invalid(const std::string& problem) const;

 private:
  Member describe(std::uint64_t index) const;

  fs::path path_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::vector<Member> members_;
};

// Writes an archive that depends only on its members' names, modes and bytes. The file appears,
// whole, in `finish`; what is added must stay readable until then.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(const fs::path& path);

  // Without unpacking it.
  void copy(const Archive& source, const Member& member);
  void add_file(const Member& like, const fs::path& content);
  void add_text(const Member& like, const std::string& content);
  void finish();

 private:
  zip_uint64_t add(const Member& like, zip_source_t* source);
  Error failure() const;

  fs::path path_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
};

}  // namespace jaxstack
