#include "install/change_set.h"

#include <array>

namespace jaxstack {

std::string Reason::describe() const {
  using enum Cause;
  switch (cause) {
    case none:
      return "";
    case asked_for:
      return "the whole wheel was asked for";
    case inputs_hidden:
      return "build.py does not say what it would run, so it is run as it is";
    case build_py_unasked:
      return "build.py has not been asked yet";
    case not_intact:
      return installed.describe();
    case settings_changed:
      return summarize(settings) + " changed";
    case packed_unsettled:
      return "a source changed while it was being packed";
    case packaging_changed:
      return "its packaging or version changed";
    case inputs_changed:
      break;
  }
  constexpr std::array kVerbs = {" is new", " is gone", " changed",
                                 " is linked with another RUNPATH",
                                 " has just changed in the environment"};
  Strings clauses;
  for (const InputChange& change : inputs)
    clauses.push_back(short_name(change.input) + kVerbs.at(static_cast<std::size_t>(change.kind)));
  return summarize(clauses);
}

std::string ChangeSet::describe() const {
  switch (kind) {
    case Kind::keep:
      return wheel + ": keep what is installed";
    case Kind::install_wheel:
      return wheel + ": install the whole wheel, because " + reason.describe();
    case Kind::up_to_bazel:
      return wheel + ": replace the libraries that Bazel changed, or the wheel if more changed";
    case Kind::replace_files:
      break;
  }
  Strings parts;
  if (!files.empty()) parts.push_back("replace " + summarize(keys_of(files), 8));
  if (!removed.empty()) parts.push_back("remove " + summarize(removed, 8));
  return wheel + ": " + join(parts, "; ");
}

}  // namespace jaxstack
