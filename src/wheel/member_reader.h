#pragma once

#include <memory>
#include <string>

#include "util/byte_source.h"
#include "wheel/archive.h"

namespace jaxstack {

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

}  // namespace jaxstack
