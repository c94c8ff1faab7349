#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "graft/baseline.h"

namespace jaxstack {

// One of the strings that a linker merges, with its terminator, and a place in it.
struct MergedString {
  std::string_view bytes;
  std::uint64_t start = 0;  // In its section.
  std::uint64_t alignment = 1;

  // The one that a relocation refers to; nothing if it refers to something else.
  static std::optional<MergedString> of(const ObjectFile& object, const Elf64_Rela& relocation);
};

// The rows by which `find_merged` knows each constant whose address the library takes.
// `symbols` has its symbols by address.
std::vector<IndexRow> index_strings(const BaseLibrary& library, IndexRows symbols);

// Where the library has the copy with which a link would merge this one; nothing if it has none.
// With `may_be_named`, as under -fmerge-all-constants, that may be a named array too.
std::optional<std::uint64_t> find_merged(Baseline& baseline, const MergedString& string,
                                         bool may_be_named);

}  // namespace jaxstack
