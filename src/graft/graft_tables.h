#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "graft/graft_plan.h"
#include "graft/graft_tail.h"

namespace jaxstack {

// The tables that the loader and the unwinder read, as longer copies in a graft's tail.
class GraftTables {
 public:
  // Gives the read-only ones room in the open segment, for at most that many new relocations.
  GraftTables(const BaseLibrary& base, const GraftPlan& plan, const SearchPath& search_path,
              std::size_t relocations, GraftTail& tail);

  void add_relocation(const Elf64_Rela& relocation) { added_.push_back(relocation); }
  void set_initializers(GraftTail::Room room);

  // Gives the dynamic table room in the open segment, which must be writable.
  void reserve_dynamic_table();
  // Writes them all, once the pieces have their addresses. `sections` has where each kind is.
  void write(const std::map<Piece::Kind, std::uint16_t>& sections);

 private:
  std::uint32_t add_string(const std::string& text);
  void set(std::int64_t tag, std::uint64_t value);
  void copy_and_extend(std::string_view section, std::int64_t tag, std::string added);
  void add_symbols();
  void replace_hash_table();
  void write_relocations();
  void write_frame_index();

  const BaseLibrary& base_;
  const GraftPlan& plan_;
  GraftTail& tail_;
  std::vector<Elf64_Dyn> dynamic_;
  std::string strings_;  // Those that are added.
  std::vector<Elf64_Rela> added_;
  std::vector<Elf64_Sym> symbols_;  // Those that are added.
  GraftTail::Room symbols_room_;
  GraftTail::Room relocations_;
  GraftTail::Room frame_index_;
  GraftTail::Room dynamic_room_;
};

// The distance between two addresses, as instructions and tables hold it.
std::int32_t distance_between(std::uint64_t from, std::uint64_t to);

}  // namespace jaxstack
