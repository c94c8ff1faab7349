#pragma once

#include "triage/verdicts.h"
#include "triage/xla_options.h"

namespace jaxstack {

// Flags with which a bad build passes. That is no proof that what they turn off has the fault: it
// may only prepare the way for it.
struct Cure {
  enum class Kind : std::uint8_t { pass, flag, llvm };
  Kind kind;
  std::string xla_flags;
  Strings names;          // Of the passes or the flags.
  std::string what;       // For people.
  Strings works_on = {};  // The builds on which it was confirmed.
  Samples samples = {};
};
std::string name_of(Cure::Kind kind);

// Judges the bad build with each of these sets of things turned off.
using GroupTest = std::function<std::vector<Judgement>(const std::vector<Strings>&)>;

// For each group that cures, a part of it that does and has no item to spare. A group that fails in
// another way has an item that cannot be left out, and is halved.
std::vector<Strings> smallest_cures(std::vector<Strings> groups, const GroupTest& test);

struct CureSearch {
  Verdicts& verdicts;
  Subject bad;
  const Trial& dumps;  // Of that build.
  XlaOptions options, options_of_good;
  std::function<void(const Cure&)> found;

  // Calls `found` for each, once it is confirmed.
  void run() const;
};

}  // namespace jaxstack
