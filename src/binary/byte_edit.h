#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "util/hash.h"

namespace jaxstack {

// New bytes at an offset, which may lie past the end of the file.
struct ByteEdit {
  std::uint64_t offset = 0;
  std::string bytes;
  // If not zero, this many bytes of the original at `copy_from` come before `bytes`.
  std::uint64_t copy_size = 0;
  std::uint64_t copy_from = 0;
};

template <typename T>
std::string bytes_of(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

// A step of zero counts as one, as it does in an ELF alignment.
inline std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return step == 0 ? value : (value + step - 1) / step * step;
}

std::vector<ByteEdit> in_file_order(std::vector<ByteEdit> edits);

// Edits are in the order of the file. All of these work in constant memory.

// Makes the edits in `target`, which is a copy of the source or the source itself.
void write_edits(const File& source, std::span<const ByteEdit> edits, const File& target);

// Adds the edited file to the hash, from the offset `from` to its end.
void hash_with_edits(const File& source, std::span<const ByteEdit> edits, std::uint64_t from,
                     Sha256& hash);

// Writes the edited file into the empty `target` and returns its SHA-256.
std::string copy_with_edits(const File& source, const std::vector<ByteEdit>& edits,
                            const File& target);

}  // namespace jaxstack
