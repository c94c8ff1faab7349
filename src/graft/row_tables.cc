#include "graft/row_tables.h"

#include <unistd.h>

#include <algorithm>

#include "util/hash.h"

namespace jaxstack {

// Each table follows a row that has its length.
RowTables::RowTables(const fs::path& file) : file_(file) {
  for (std::uint64_t at = 0; at < file_.bytes().size();) {
    tables_.push_back(
        file_.items<IndexRow>(at + sizeof(IndexRow), file_.items<IndexRow>(at, 1)[0].key));
    at += sizeof(IndexRow) + tables_.back().size_bytes();
  }
}

IndexRows RowTables::between(std::size_t table, std::uint64_t begin, std::uint64_t end) const {
  const IndexRows rows = all(table);
  const auto first = std::lower_bound(rows.begin(), rows.end(), IndexRow{begin, 0, 0});
  return {first,
          std::find_if(first, rows.end(), [&](const IndexRow& row) { return row.key >= end; })};
}

IndexRows RowTables::named(std::size_t table, std::string_view name) const {
  const std::uint64_t key = crc64(name);
  return between(table, key, key + 1);
}

RowTablesWriter::RowTablesWriter(fs::path file)
    : path_(std::move(file)), file_(File::create(path_.parent_path() / "tables.tmp", 0644)) {}

void RowTablesWriter::add(std::vector<IndexRow>& rows) {
  std::sort(rows.begin(), rows.end());
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  const IndexRow length = {rows.size(), 0, 0};
  for (const IndexRows part : {IndexRows(&length, 1), IndexRows(rows)}) {
    file_.write_at(size_, {reinterpret_cast<const char*>(part.data()), part.size_bytes()});
    size_ += part.size_bytes();
  }
}

void RowTablesWriter::finish() const {
  // Unlike a stale table, a half-written one would not be noticed.
  fdatasync(file_.descriptor());
  fs::rename(file_.path(), path_);
}

}  // namespace jaxstack
