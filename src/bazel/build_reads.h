#pragma once

#include <map>
#include <optional>
#include <set>

#include "sources/source_state.h"
#include "workspace/workspace.h"

namespace jaxstack {

// What a build has read that the states of its sources do not show, as it was then: ignored files,
// the targets of links, other repositories, rc files, the system's headers, and variables. A
// provenance names one by its id.
class BuildReads {
 public:
  enum class Kind : char {
    file = 'f',  // It may be absent, where Bazel has looked for it.
    rc_file = 'r',
    system_header = 's',  // Bazel itself never notices that one has changed.
    folder = 'd',         // A glob has listed it.
    variable = 'v',
  };

  struct Change {
    Kind kind = Kind::file;  // A file that is new in a folder has the folder's.
    std::string name;        // A path, or a variable's name.
    bool is_edit = false;    // Whether it is a plain file, now as before.
  };

  // Nothing if it is no longer kept.
  static std::optional<BuildReads> load(const Workspace& workspace, const std::string& wheel,
                                        const std::string& id);
  // The one that was saved last; an empty one if none was.
  static BuildReads latest(const Workspace& workspace, const std::string& wheel);
  // Keeps the last few for each wheel. The caller holds the workspace's lock.
  void save(const Workspace& workspace, const std::string& wheel) const;

  static std::optional<BuildReads> parse(std::string_view text);
  std::string text() const;

  // Equal for builds that have read the same.
  std::string id() const;

  // These note how things are now. `earlier` spares reading a file again.
  void add_file(Kind kind, const std::string& path, const BuildReads& earlier);
  // A file that comes into it will count if it has one of the endings, or is named like a source.
  void add_folder(const std::string& path, const std::set<std::string>& endings);
  void add_variable(const std::string& name, const Variables& shell);

  Strings names_of(Kind kind) const;

  // Those of its files that have been written since a time of the file system's clock.
  std::vector<fs::path> written_after(std::int64_t time) const;

  // What differs now. Without a shell, variables are passed over.
  std::vector<Change> changes(const Variables* shell) const;
  // The same things as they are now.
  BuildReads renewed(const Variables& shell) const;

  bool operator==(const BuildReads&) const = default;

 private:
  struct Entry {
    std::string signature;  // While a path has this one, it need not be read again.
    std::string state;
    std::string endings = {};

    bool operator==(const Entry&) const = default;
  };
  using Key = std::pair<Kind, std::string>;

  static Entry entry_now(const Key& key, const Entry& before);

  std::map<Key, Entry> entries_;
};

// This process's variables, with a PATH that does not tell whether the environment is active.
Variables shell_variables(const Workspace& workspace);

// Tells the paths that the states of some sources account for from all others.
class SourceCoverage {
 public:
  SourceCoverage(const Runner& runner, std::vector<Source> sources);

  // Whether a recipe says that no wheel depends on this real path.
  bool is_declared_idle(const std::string& path) const;
  // Those of the real paths at which a change would not show in any state.
  Strings uncovered(const Strings& paths) const;

 private:
  // The innermost that holds it; null if none does.
  const Source* source_of(const std::string& path) const;

  const Runner& runner_;
  std::vector<Source> sources_;
};

}  // namespace jaxstack
