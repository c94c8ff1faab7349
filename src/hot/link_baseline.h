#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string_view>

#include "graft/baseline.h"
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

// The Baseline of a library that Bazel has linked here. It has every object of the link, and asks
// the linker itself what those do not tell.
class LinkBaseline : public Baseline {
 public:
  // Throws CannotGraft if the library, or the way it is linked, rules out any graft.
  static void refuse_ungraftable(const LinkJob& job);
  // The job's LinkIndex must have been made, and `symbols` is the index of its library.
  LinkBaseline(const Runner& runner, const LinkJob& job, const fs::path& symbols);

  const BaseLibrary& library() const override { return library_; }
  const std::vector<ReplacedObject>& replaced() const override { return replaced_; }
  const Elf64_Sym* find_global(std::string_view name) override;
  std::optional<std::uint64_t> find_local(std::uint32_t object,
                                          const ObjectSymbol& symbol) override;
  bool may_be_from(std::uint32_t object, const ObjectSymbol& symbol) override;
  std::uint32_t file_number(std::uint32_t object) override;
  Others others_of(std::string_view name) override;
  std::optional<Definition> other_definition(std::string_view name) override;
  std::map<std::string_view, Strings> users_of(const std::vector<Definition>& gone) override;
  void check_link(const Replacement& replacement) override;
  std::map<std::string, DynamicSymbol> ask_link(const Questions& questions) override;
  bool drops_unused_code() const override;
  bool binds_functions() const override;

 private:
  // Where an object's local symbols stand in the library's table.
  struct Group {
    std::uint32_t number = 0;  // Zero if the library has none of them.
    bool is_known = false;
    bool has_globals = false;  // Whether its hidden globals stand there too, as with lld and mold.
  };

  // One of Bazel's own objects, by its place in the link.
  const ObjectFile& object(std::uint32_t number);
  bool is_replaced(std::uint32_t number) const;
  // Among the objects that stay.
  std::optional<std::uint32_t> definer_of(std::string_view name) const;
  const Group& group_of(std::uint32_t object);
  std::ptrdiff_t count_mentions(std::string_view name, Mention kind) const;
  void check_dropped_references(const Replacement& replacement);
  void check_new_copies();
  std::vector<std::uint32_t> needs_of(const ObjectFile& object,
                                      const Replacement* replacement) const;
  void check_linked_objects(const Replacement& replacement) const;

  const Runner& runner_;
  const LinkJob& job_;
  LinkOptions options_;
  BaseLibrary library_;
  LinkIndex index_;
  std::map<std::uint32_t, std::unique_ptr<ObjectFile>> objects_;
  std::deque<ObjectFile> new_objects_;
  std::vector<ReplacedObject> replaced_;
  std::map<std::uint32_t, Group> groups_;
};

}  // namespace jaxstack
