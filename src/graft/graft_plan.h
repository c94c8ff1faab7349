#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graft/replacement.h"

namespace jaxstack {

struct Piece;

// What a reference leads to.
struct Target {
  const Piece* piece = nullptr;  // Null for an address in the library, or an offset in its TLS.
  std::uint64_t offset = 0;
  // If not zero, the dynamic symbol by which the loader finds it. New imports follow the library's.
  std::uint32_t dynamic = 0;
  bool is_null = false;  // A weak reference that nothing meets.

  // NOLINTNEXTLINE(modernize-use-nullptr): the compiler's own comparison with 0
  auto operator<=>(const Target&) const = default;
};

struct Reference {
  std::uint64_t offset = 0;  // In its piece.
  std::uint32_t type = 0;
  Target target;
  std::int64_t addend = 0;
};

// A part of an object that goes into the library.
struct Piece {
  enum class Kind : std::uint8_t {
    code,
    constant,
    frame,  // An entry of .eh_frame.
    data,
    zeros,
    value,  // A variable's initial value, which goes where the variable is.
    // The same two for thread-local variables, whose address is an offset in their block.
    thread_data,
    thread_value,
  };

  Kind kind = Kind::code;
  const ObjectFile* object = nullptr;
  std::uint32_t section = 0;
  std::uint64_t offset = 0;  // In that section.
  std::uint64_t size = 0;
  std::uint64_t address = 0;
  std::vector<Reference> references = {};
  const Piece* common_frame = nullptr;  // For a function's frame, the entry that it shares.

  bool is_thread_local() const { return kind == Kind::thread_data || kind == Kind::thread_value; }
};

// All that a graft adds to a library and changes in it, before it has addresses.
struct GraftPlan {
  std::deque<Piece> pieces;
  std::map<std::uint64_t, Target> jumps;  // By the address of the old function.
  std::vector<std::pair<std::string, DynamicSymbol>> imports;
  // New inline functions and their like, which another library may have too. They are numbered
  // before the imports.
  struct Export {
    const ObjectSymbol* symbol = nullptr;
    Target target;
    std::uint16_t version_number = 0;
  };
  std::vector<Export> exports;
  // The whole new list, if it changes.
  std::optional<std::vector<Reference>> initializers;
};

// Takes all that the replaced functions, values and initialisers can reach and that the library
// lacks, from the new objects or from others whose parts the linker dropped.
GraftPlan plan_graft(Baseline& baseline, const Replacement& replacement, bool merges_constants);

}  // namespace jaxstack
