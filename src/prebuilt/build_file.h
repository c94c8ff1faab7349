#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "util/text.h"

namespace jaxstack {

// A top-level statement of a BUILD file, as tokens. A string's token starts with a quote.
struct BuildStatement {
  std::string function;  // "" unless it is a call.
  // A call's arguments by name or number. Any other statement is whole, under "".
  std::map<std::string, Strings> parts;

  // The strings in a part, whatever they are part of.
  Strings strings(const std::string& part) const;
  // The target's name; "" if it has none, or none that is a literal.
  std::string name() const;
  bool is_set(const std::string& part) const;
  // Such as "the genrule `version`".
  std::string describe() const;
  // Whether it may take this file or target of its own package. Only a glob takes a new file.
  bool may_take(const std::string& target, bool is_new = false) const;

  bool operator==(const BuildStatement&) const = default;
};

// The tokens of a Starlark file, as above.
Strings starlark_words(const std::string& text, const std::string& file_name);

// The statements that may matter to a wheel: not tests, nor what only they use, nor who may see
// what.
std::vector<BuildStatement> wheel_statements(const std::string& text, const std::string& file_name);

// How two versions of a BUILD file differ for a wheel.
struct BuildFileChange {
  std::string obstacle;  // What may alter flags, sources or the link, as a clause; "" if nothing.
  Strings added_deps;
  Strings dropped_deps;
  bool changes_deps = false;
};

BuildFileChange compare_build_files(const std::vector<BuildStatement>& before,
                                    const std::vector<BuildStatement>& after);

}  // namespace jaxstack
