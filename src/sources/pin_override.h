#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sources/pin_url.h"
#include "sources/starlark_file.h"
#include "tools/bazelrc.h"

namespace jaxstack {

// A module's archive_override, git_override or single_version_override.
class ModuleOverride {
 public:
  // The one in this text of a module file, if it has one.
  static std::optional<ModuleOverride> find(std::string text, const std::string& file_name,
                                            const std::string& module);

  const std::string& file_name() const { return file_.name(); }
  // The commit, or the tag where it names only that; "" for a version from a registry.
  std::string commit() const;
  // The archive's URL, GitHub's before a mirror's; "" if no archive is fetched.
  std::string archive() const;
  PinFetch fetch() const;
  // The git repository; "" if the override does not tell.
  std::string repository() const;
  // In order. An Error if the list is computed in a way that is not understood.
  Strings patch_labels() const;
  // How many leading folders Bazel takes off the paths in a patch.
  std::size_t patch_strip() const;
  // The same for a patch that is yet to be added: 1 where nothing has settled it.
  std::size_t new_patch_strip() const;
  // Whether Bazel hands the patches to GNU patch, which allows fuzz.
  bool uses_gnu_patch() const;
  bool has_patch_commands() const;

  // The file's text with one more patch, which is written for `new_patch_strip`.
  std::string with_patch(const std::string& label) const;
  // The file's text with another commit. `checksum` gives the SHA-256 of the archive at a URL.
  std::string with_commit(const std::string& commit,
                          const std::function<std::string(const std::string&)>& checksum) const;
  // The file's text without the labels of these files.
  std::string without_patches(const Strings& names) const;

 private:
  ModuleOverride(StarlarkFile file, StarlarkCall call, std::string module)
      : file_(std::move(file)), call_(std::move(call)), module_(std::move(module)) {}

  bool has(const std::string& argument) const { return call_.arguments.contains(argument); }
  std::set<std::size_t> literals_of(const std::string& argument) const;
  bool lacks_strip_level() const;
  // The override in an edited text of its file.
  ModuleOverride reread(std::string text) const;
  std::string with_checksum(const std::function<std::string(const std::string&)>& checksum) const;

  StarlarkFile file_;
  StarlarkCall call_;
  std::string module_;
};

// What MODULE.bazel and the files that it includes say of one repository.
struct ModuleDeclaration {
  std::string module;          // Its name, which a `repo_name` makes differ from the repository's.
  bool is_dependency = false;  // Whether a bazel_dep names it.
  std::optional<ModuleOverride> pin = {};
};

ModuleDeclaration find_module(const fs::path& bazel_workspace, const std::string& repository,
                              const FileReader& read = read_file_if_present);

// The file of "//a/b:c" in the Bazel workspace, or of ":c" in `package`.
fs::path file_of_label(const std::string& label, const fs::path& bazel_workspace,
                       const fs::path& package);

}  // namespace jaxstack
