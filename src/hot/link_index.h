#pragma once

#include <cstdint>
#include <string_view>

#include "graft/row_tables.h"
#include "hot/link_job.h"

namespace jaxstack {

// How an object has a name.
enum class Mention : std::uint8_t {
  reference,
  weak_reference,
  definition,
  weak_definition,
  local,   // Only for names that a global symbol could have too.
  source,  // The name of its source.
};

// Tables over the objects of a link, made once for each build of Bazel's.
class LinkIndex {
 public:
  // Makes the file unless it is there for this build. Throws CannotGraft if no graft can be made.
  static void ensure(const LinkJob& job);
  static bool exists(const LinkJob& job);
  explicit LinkIndex(const LinkJob& job);

  // The objects that have the name, in the order of the link, each with its Mention.
  IndexRows mentions(std::string_view name) const { return tables_.named(kMentions, name); }
  // The objects whose definitions one object needs.
  IndexRows needs_of(std::uint32_t object) const {
    return tables_.between(kNeeds, object, object + 1);
  }

 private:
  enum : std::uint8_t { kMentions, kNeeds };

  RowTables tables_;
};

inline Mention mention_of(const IndexRow& row) { return static_cast<Mention>(row.detail); }

// The object that the linker takes for a name with these mentions, if any defines it.
std::optional<std::uint32_t> first_definer(IndexRows mentions);

}  // namespace jaxstack
