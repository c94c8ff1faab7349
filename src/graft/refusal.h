#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "binary/object_file.h"
#include "util/text.h"

namespace jaxstack {

// No graft is sure to do what a link would. Says why, as a clause.
struct CannotGraft : std::runtime_error {
  using runtime_error::runtime_error;
  CannotGraft(std::string_view symbol, std::string_view what)
      : runtime_error(fmt::format("{} {}", describe_symbol(symbol), what)) {}
};

// The graft needs definitions that neither the library nor any object at hand has.
struct MissingDefinitions : CannotGraft {
  explicit MissingDefinitions(Strings wanted, Strings files = {})
      : CannotGraft(wanted.at(0), "must be linked in"),
        names(std::move(wanted)),
        sources(std::move(files)) {}

  Strings names;
  Strings sources;  // The file names of sources that are known to define the first.
};

}  // namespace jaxstack
