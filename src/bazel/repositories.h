#pragma once

#include <map>
#include <string>

#include "util/file.h"

namespace jaxstack {

// Whether a canonical name is that of the repository or module `name`: "xla", "xla~", "xla+",
// "xla~1.0", or for one from an extension or a rule, "+_repo_rules+xla".
bool names_repository(const std::string& canonical, const std::string& name);

// A regular expression in Java's syntax for exactly this text, with no sign that Bazel's options
// or queries give a meaning.
std::string literal_regex(const std::string& text);

// A regular expression in Java's syntax for those names, given one for `name`.
std::string canonical_names_regex(const std::string& name_regex);

// The folder of each external repository that Bazel's last build used, by canonical name. Every
// build links exactly those into its execution root.
std::map<std::string, fs::path> used_repositories(const fs::path& execution_root);

// Whether a path is among Bazel's own tools, or in its cache of downloads.
bool is_kept_by_bazel(const std::string& path);

// The variables that the rules which fetched an output base's repositories have read.
Strings variables_of_repositories(const fs::path& output_base);

// The repositories of an output base that are links to folders of the user's, by canonical name.
std::map<std::string, fs::path> local_repositories(const fs::path& output_base);

// A digest of what each fetched repository was made from, by the name of Bazel's marker file.
std::map<std::string, std::string> repository_markers(const fs::path& output_base);

// A digest of the files of the repository with that marker, if they are few and small; otherwise
// "". Such is one that describes the machine, which Bazel makes again, mostly the same, when PATH
// changes.
std::string small_repository_digest(const fs::path& output_base, const std::string& marker);

// Each such digest, by the name of the marker file.
std::map<std::string, std::string> small_repositories(const fs::path& output_base);

}  // namespace jaxstack
