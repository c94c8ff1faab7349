#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "util/byte_source.h"

namespace jaxstack {

// One row of a table. Each lookup says what the two numbers are.
struct IndexRow {
  std::uint64_t key = 0;
  std::uint32_t index = 0;
  std::uint32_t detail = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): the compiler's own comparison with 0
  auto operator<=>(const IndexRow&) const = default;
};
using IndexRows = std::span<const IndexRow>;

// Sorted tables in one file, which are searched where they lie. Names are known by a 64-bit
// checksum.
class RowTables {
 public:
  explicit RowTables(const fs::path& file);

  IndexRows all(std::size_t table) const { return tables_.at(table); }
  // Those with a key from `begin` up to `end`.
  IndexRows between(std::size_t table, std::uint64_t begin, std::uint64_t end) const;
  IndexRows named(std::size_t table, std::string_view name) const;

 private:
  MappedFile file_;
  std::vector<IndexRows> tables_;
};

// Writes what `RowTables` reads. The caller holds a lock on the file's folder.
class RowTablesWriter {
 public:
  explicit RowTablesWriter(fs::path file);

  // Sorts the rows, and drops repeats.
  void add(std::vector<IndexRow>& rows);
  // Where the tables so far can be read.
  const fs::path& draft() const { return file_.path(); }
  // Gives the file its name.
  void finish() const;

 private:
  fs::path path_;
  File file_;
  std::uint64_t size_ = 0;
};

}  // namespace jaxstack
