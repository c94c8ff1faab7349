#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "sources/pin_url.h"
#include "sources/starlark_file.h"

namespace jaxstack {

// A .bzl file in which a stack pins one repository and lists its patches.
class PinFile {
 public:
  PinFile(std::string text, std::string file_name) : file_(std::move(text), std::move(file_name)) {}

  // The value of the first constant whose name ends in COMMIT; "" if there is none.
  std::string commit() const;
  // The URL of an archive or a repository: the first after the rule's name, else the first of all.
  std::string url(const std::string& repository) const;
  // With the commit in each gap.
  PinFetch fetch(const std::string& repository, const std::string& commit) const;
  // The labels in `patch_file` or `patches`, in order. An Error if the list is computed.
  Strings patch_labels() const;
  // How many leading folders Bazel takes off the paths in a patch.
  std::size_t patch_strip() const;
  // Whether Bazel hands the patches to GNU patch, which allows fuzz.
  bool uses_gnu_patch() const;
  bool has_patch_commands() const;

  // The text with one more patch at the end of the list.
  std::string with_patch(const std::string& label, const std::string& repository) const;
  // The text with another commit. `checksum` is asked only if the file has one.
  std::string with_pin(const std::string& before, const std::string& after,
                       const std::function<std::string()>& checksum) const;
  // The text without the labels of these files.
  std::string without_patches(const Strings& names) const;

 private:
  // The index of the first token of the value assigned to `name`.
  std::optional<std::size_t> value_of(std::string_view name) const;
  // The index of `name` in `name = "repository"`.
  std::optional<std::size_t> rule_named(const std::string& repository) const;
  // The indexes of the list's brackets.
  std::optional<std::pair<std::size_t, std::size_t>> patch_list() const;
  bool uses_bazels_rule() const;

  StarlarkFile file_;
};

// "c.patch" for "//a/b:c.patch".
std::string file_name_of_label(const std::string& label);

// The level of the last `-pN` among a rule's `patch_args`.
std::optional<std::size_t> strip_level_in(const Strings& patch_args);

}  // namespace jaxstack
