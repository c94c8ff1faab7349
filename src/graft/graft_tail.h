#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/segment_appender.h"
#include "graft/baseline.h"
#include "graft/graft_plan.h"

namespace jaxstack {

// What a graft appends to a library: three segments, and for debuggers their sections, symbols and
// lines.
//
// The headers and the start of the code have places that depend only on the library and roughly on
// the length of the new names. So the library's own bytes change in the same way from one edit of
// a file to the next, and need not be hashed again.
class GraftTail : public SegmentAppender {
 public:
  // `names` are appended to the strings of .symtab. The first segment is open, for code.
  GraftTail(const ElfFile& library, std::string names, bool has_thread_locals);

  // Where the first of `names` is in that table.
  std::uint64_t names_index() const { return names_index_; }

  // Returns its index. There are at most four.
  std::uint16_t add_section(const std::string& name, std::uint32_t type, std::uint64_t flags,
                            Room room);

  // The edits of the library's header and past its end, with these local symbols added.
  // `unloaded` is appended to the sections of those names.
  std::vector<ByteEdit> finish(const std::vector<Elf64_Sym>& symbols,
                               std::map<std::string, std::string>&& unloaded);

 private:
  std::uint64_t extend_unloaded(const std::string& name, std::string bytes, std::uint64_t offset);

  std::string section_names_;
  std::uint64_t names_index_;
  std::uint64_t sections_offset_;
};

// The debug information of the new objects, for a plan that has its addresses: by section, what is
// to follow the library's own content of that section.
std::map<std::string, std::string> link_debug_sections(Baseline& baseline, const GraftPlan& plan);

}  // namespace jaxstack
