// Each file that differs from the base is one of three things. C++ is carried, with the sources
// that may include it. What a wheel's build may read in any other way is refused. The rest, such as
// tests, their data and the user's own files, is passed over. Bazel is not asked, since a refusal
// must be quick and a workspace need not have it, so BUILD files and `#include` lines are read as
// text.

#include "prebuilt/changes.h"

#include "prebuilt/file_kinds.h"
#include "prebuilt/packages.h"
#include "prebuilt/published.h"
#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

// More than any series of fixes has.
constexpr std::size_t kMostCommittedFiles = 500;
constexpr int kMostNearCommits = 30;
// More would take as long as a build on a large machine.
constexpr std::size_t kMostCompiledFiles = 100;

struct EntryChange {
  GitEntry before;
  GitEntry after;

  bool is_new() const { return before.empty(); }
  bool is_removed() const { return after.empty(); }
};

// Throws if the checkout is on another line of history than the base's, or a long way down it.
void refuse_if_far(const Runner& runner, const SourceBase& base, bool is_certain) {
  if (base.commit.empty()) return;
  const Outcome counted =
      Git(runner, base.source.path)
          .query({"rev-list", "--count", "--left-right", base.commit + "...HEAD", "--"});
  const std::vector<int> counts = version_numbers(join(split(counted.out, "\t\n"), "."));
  const int distance = counts.size() == 2 ? counts[0] + counts[1] : 0;
  if (!is_certain && distance <= kMostNearCommits) return;
  const std::string commit = short_commit(base.commit);
  throw needs_own_build(
      fmt::format("{} is far from {}, the commit that the wheels were built from{}",
                  base.source.name, commit,
                  distance > 1 ? fmt::format(" ({} commits away)", distance) : ""),
      fmt::format("start from there with `git -C {} switch -c NAME {}` and `git cherry-pick` the "
                  "commits that you need",
                  shell_quote(base.source.path.string()), commit));
}

// Why no change of a file of this name can be carried; "" if that depends on who uses it.
std::string kind_obstacle(const std::string& path) {
  if (path.ends_with(".proto"))
    return "is a proto, and code that is generated from it is everywhere";
  if (path.ends_with(".td")) return "is a TableGen file, from which code is generated";
  if (is_named(path, {"*.patch", "*.diff"}) && !contains(path, "testdata/"))
    return "is a patch of another repository";
  if (is_named(path,
               {"*.bazelrc", ".bazelrc.*", ".bazelversion", ".bazelignore", "platform_mappings"}) ||
      matches_any({"build/build.py", "*/build/build.py", "build/tools/*.py"}, path))
    return "sets the build's options";
  if (is_named(path, {"*.lds", "*.ld", "*.symbols"})) return "is read by the linker";
  return "";
}

class ChangeSorter {
 public:
  ChangeSorter(const Runner& runner, const PublishedBase& base, const HoldsSource& is_held,
               std::size_t most_sources, const AnswerCache& cache)
      : runner_(runner),
        base_(base),
        is_held_(is_held),
        most_sources_(most_sources),
        graph_(runner, base.sources, cache),
        packages_(runner, base.sources) {}

  void add_checkout(std::size_t index, const SourceState& present) {
    const SourceBase& checkout = base_.sources[index];
    const std::optional<EntryChanges> entries =
        changed_entries(runner_, checkout.source, {"", "", checkout.commit, "", {}}, present);
    if (!entries) {
      throw needs_own_build(
          fmt::format("{} does not have {}, the commit that the wheels were built from",
                      checkout.source.path.string(), short_commit(checkout.commit)),
          "fetch that commit");
    }
    if (entries->size() > present.changes.size() + kMostCommittedFiles)
      refuse_if_far(runner_, checkout, true);
    for (const auto& [path, pair] : *entries) {
      const auto content = [](const GitEntry& entry) {
        return entry.starts_with("100") ? entry.substr(std::min<std::size_t>(entry.size(), 6))
                                        : entry;
      };
      if (content(pair.first) != content(pair.second))
        changed_[{index, path}] = {pair.first, pair.second};
    }
  }

  BaseChanges sort() {
    for (const auto& [file, change] : changed_) {
      refuse_by_kind(file, change);
      if (is_source_or_header(file.path) && !change.is_removed())
        graph_.add(file, read_file(real(file)));
    }
    std::vector<CheckoutFile> carried;
    for (const auto& [file, change] : changed_) {
      if (is_source_or_header(file.path)) {
        if (follow(file, change)) carried.push_back(file);
      } else if (!is_build_file(file.path) && !is_starlark_file(file.path)) {
        refuse_if_used(file, change);
      }
    }
    refuse_too_many(held_, "");
    for (const auto& [file, change] : changed_) {
      if (is_build_file(file.path)) check_build_file(file, carried);
      if (is_starlark_file(file.path)) check_starlark(file, change);
    }
    BaseChanges changes;
    for (const CheckoutFile& file : carried) {
      refuse_if_packed(file);
      changes.originals[real(file)] = original(file);
    }
    std::set<fs::path> sources;
    for (const CheckoutFile& file : sources_) sources.insert(real(file));
    changes.sources.assign(sources.begin(), sources.end());
    changes.header_names = std::move(header_names_);
    return changes;
  }

 private:
  const SourceBase& checkout_of(const CheckoutFile& file) const {
    return base_.sources[file.checkout];
  }
  fs::path real(const CheckoutFile& file) const {
    return fs::weakly_canonical(checkout_of(file).source.path / file.path);
  }
  // From the workspace's root, which is the first checkout.
  std::string shown(const CheckoutFile& file) const {
    return relative_inside(checkout_of(file).source.path / file.path, base_.sources[0].source.path);
  }
  Error refusal(const CheckoutFile& file, const std::string& why) const {
    return needs_own_build(shown(file) + " " + why);
  }
  bool is_held(const CheckoutFile& file) const {
    return is_held_(std::string(file_name_of(file.path)));
  }
  bool is_test(const CheckoutFile& file) const { return is_test_name(file.path) && !is_held(file); }

  // With the line ends and filters of a checkout.
  const std::optional<std::string>& original(const CheckoutFile& file) {
    const auto [entry, is_unread] = originals_.try_emplace(file);
    if (is_unread && !changed_.at(file).is_new()) {
      const SourceBase& checkout = checkout_of(file);
      const Git git(runner_, checkout.source.path);
      // git takes the path for the filters from the repository's top.
      const std::string above = fs::exists(checkout.source.path / ".git")
                                    ? ""
                                    : trim(git.output({"rev-parse", "--show-prefix"}));
      entry->second =
          git.output({"cat-file", "--filters", checkout.commit + ":" + above + file.path});
    }
    return entry->second;
  }

  void refuse_by_kind(const CheckoutFile& file, const EntryChange& change) const {
    // That is how a state spells a name that is not UTF-8.
    if (matches_any({"*\xef\xbf\xbd*#????????"}, file.path)) {
      if (!change.is_new() || is_source_or_header(file.path.substr(0, file.path.rfind('#'))))
        throw refusal(file, "has a name that is not UTF-8");
    }
    const auto has_mode = [&](const char* mode) {
      return change.before.starts_with(mode) || change.after.starts_with(mode);
    };
    const bool is_read =
        !change.is_new() || is_source_or_header(file.path) || is_build_file(file.path);
    if (has_mode("120000 ") && is_read) throw refusal(file, "is a symbolic link that has changed");
    if (has_mode("160000 ") && is_read) throw refusal(file, "is a submodule that has changed");
    const std::string obstacle = kind_obstacle(file.path);
    if (!obstacle.empty() && (!change.is_new() || file.path == ".bazelrc"))
      throw refusal(file, obstacle);
  }

  void refuse_if_packed(const CheckoutFile& file) {
    if (changed_.at(file).is_new()) return;
    for (const PublishedWheel& wheel : base_.wheels) {
      for (const auto& [path, digest] : wheel.files) {
        if (file_name_of(path) == file_name_of(file.path) &&
            (path == file.path || digest == sha256(original(file).value_or(""))))
          throw refusal(
              file, fmt::format("is packed into {}, and only C++ is grafted", wheel.distribution));
      }
    }
  }

  void refuse_if_used(const CheckoutFile& file, const EntryChange& change) {
    refuse_if_packed(file);
    if (const std::string user = packages_.user_of(file, change.is_new()); !user.empty())
      throw refusal(file, "is no C++, and is used by " + user);
    if (!change.is_new() && !packages_.build_file_of(file) &&
        is_named(file.path, {"CMakeLists.txt", "*.cmake", "Makefile", "*.mk", "meson.build"}))
      throw refusal(file, "may set flags, sources or the link");
    for (const CheckoutFile& includer : graph_.includers_of(file)) {
      if (is_source_or_header(includer.path) && !is_test(includer))
        throw refusal(file, "is no C++, and is read by " + shown(includer));
    }
  }

  // Some rules make data of a source, or a program that writes code.
  void refuse_if_generator(const CheckoutFile& changed, const CheckoutFile& file) {
    const std::optional<CheckoutFile> build_file = packages_.build_file_of(file);
    if (!build_file) return;
    const bool is_new = changed_.contains(file) && changed_.at(file).is_new();
    for (const BuildStatement* rule : packages_.takers_of(file, is_new)) {
      std::string user;
      if (matches_any({"genrule", "run_binary", "expand_template", "copy_file", "*embed*", "*_ir_*",
                       "*bitcode*"},
                      rule->function)) {
        user = rule->describe() + " in " + build_file->path;
      } else if (rule->function.ends_with("_binary") && !rule->is_set("linkshared") &&
                 !rule->name().ends_with(".so") && is_compiled_source(file.path)) {
        user = packages_.user_of_target(*build_file, rule->name());
      } else if (is_new && is_compiled_source(file.path) && rule->function != "filegroup") {
        throw refusal(file, "is a new source of " + rule->describe());
      }
      if (!user.empty()) throw refusal(changed, "goes into what is made by " + user);
    }
  }

  void refuse_too_many(const std::set<CheckoutFile>& held, const std::string& header) const {
    if (held.size() <= most_sources_) return;
    throw needs_own_build(
        header.empty()
            ? fmt::format("the changes reach {} of their sources, and `hot.max_files` is {}",
                          held.size(), most_sources_)
            : fmt::format("{} may be included by {} of their sources, and `hot.max_files` is {}",
                          header, held.size(), most_sources_),
        held.size() > kMostCompiledFiles
            ? "undo that change"
            : fmt::format("compile them all after `jaxstack config --set hot.max_files={}`",
                          held.size()));
  }

  // The file and all that may include it, however indirectly.
  std::set<CheckoutFile> reach_of(const CheckoutFile& start) {
    std::set<CheckoutFile> reached = {start};
    for (std::vector<CheckoutFile> waiting = {start}; !waiting.empty();) {
      const CheckoutFile file = std::move(waiting.back());
      waiting.pop_back();
      for (const CheckoutFile& includer : graph_.includers_of(file)) {
        if (!reached.contains(includer) &&
            !matches_any(checkout_of(includer).source.ignore, includer.path)) {
          reached.insert(includer);
          waiting.push_back(includer);
        }
      }
    }
    return reached;
  }

  // Notes the sources that a changed C++ file reaches. False if it matters only to tests.
  bool follow(const CheckoutFile& start, const EntryChange& change) {
    const auto is_removed = [&](const CheckoutFile& file) {
      return changed_.contains(file) && changed_.at(file).is_removed();
    };
    if (is_compiled_source(start.path) && change.is_removed() && is_held(start))
      throw refusal(start, "is removed, and its code is in the published library");
    const std::set<CheckoutFile> reached = reach_of(start);
    std::set<CheckoutFile> held;
    for (const CheckoutFile& file : reached) {
      if (is_compiled_source(file.path) && is_held(file) && !is_removed(file)) held.insert(file);
    }
    refuse_too_many(held, shown(start));
    bool matters = false;
    for (const CheckoutFile& file : reached) {
      if (is_test(file)) continue;
      if (is_device_source(file.path)) {
        // The user's own experiment.
        if (changed_.contains(file) && changed_.at(file).is_new() &&
            packages_.takers_of(file, true).empty())
          continue;
        throw refusal(
            start, file == start ? "is device code" : "is included by device code, " + shown(file));
      }
      matters = true;
      if (is_header_file(file.path)) header_names_.emplace(file_name_of(file.path));
      if (is_source_or_header(file.path)) {
        refuse_if_generator(start, file);
      } else if (is_build_file(file.path) || is_starlark_file(file.path) ||
                 !kind_obstacle(file.path).empty() || !packages_.user_of(file).empty()) {
        throw refusal(start,
                      "may be included by code that is generated or patched by " + shown(file));
      }
    }
    if (reached.size() == 1 && is_header_file(start.path) && !change.is_new() &&
        !change.is_removed()) {
      if (const std::string user = packages_.user_of(start); !user.empty()) {
        throw refusal(
            start, "is included by no file here, so what " + user + " gives it to cannot be seen");
      }
    }
    for (const CheckoutFile& file : held) {
      if (!fs::exists(real(file))) {
        throw needs_own_build(
            fmt::format("{} may include {}, and is not checked out", shown(file), shown(start)),
            "check it out");
      }
    }
    sources_.insert(held.begin(), held.end());
    held_.merge(held);
    if (is_compiled_source(start.path) && !change.is_removed() && !is_test(start) &&
        !is_device_source(start.path))
      sources_.insert(start);
    return matters;
  }

  void check_starlark(const CheckoutFile& file, const EntryChange& change) {
    // Nothing uses a new one, unless that has changed too.
    if (change.is_new() && is_named(file.path, {"*.bzl", "*.BUILD"})) return;
    if (change.is_new() || change.is_removed() ||
        starlark_words(*original(file), file.path) !=
            starlark_words(read_file(real(file)), shown(file)))
      throw refusal(file, "may set pins, flags, sources or the link");
  }

  void check_build_file(const CheckoutFile& file, const std::vector<CheckoutFile>& carried) {
    const BuildFileChange change = compare_build_files(
        wheel_statements(original(file).value_or(""), file.path), packages_.statements(file));
    if (!change.obstacle.empty())
      throw refusal(file, "may change flags, sources or the link: " + change.obstacle);
    if (!change.changes_deps) return;
    if (std::none_of(carried.begin(), carried.end(), [&](const CheckoutFile& other) {
          return packages_.build_file_of(other) == file;
        }))
      throw refusal(file,
                    "changes `deps` with no change of the package's C++, which may add or drop a "
                    "registration");
    for (const std::string& label : change.added_deps) {
      const BuildStatement* rule = packages_.rule_for(file, label);
      if (rule == nullptr || !rule->is_set("alwayslink")) continue;
      const Strings files = rule->strings("srcs");
      if (std::any_of(files.begin(), files.end(), [&](const std::string& name) {
            return is_compiled_source(name) && !is_held({file.checkout, name});
          }))
        throw refusal(
            file, "adds " + label + ", which is linked whole and is not in the published library");
    }
    for (const std::string& label : change.dropped_deps) {
      const BuildStatement* rule = packages_.rule_for(file, label);
      if (rule != nullptr && rule->is_set("alwayslink") && !rule->parts.contains("hdrs"))
        throw refusal(file, "drops " + label + ", which is linked for its registrations");
    }
  }

  const Runner& runner_;
  const PublishedBase& base_;
  const HoldsSource& is_held_;
  std::size_t most_sources_;
  IncludeGraph graph_;
  Packages packages_;
  std::map<CheckoutFile, EntryChange> changed_;
  std::map<CheckoutFile, std::optional<std::string>> originals_;
  std::set<CheckoutFile> sources_;
  std::set<CheckoutFile> held_;
  std::set<std::string, std::less<>> header_names_;
};

}  // namespace

BaseChanges find_changes(const Runner& runner, const PublishedBase& base,
                         const SourceStates& present, const HoldsSource& is_held,
                         std::size_t most_sources, const AnswerCache& cache) {
  ChangeSorter sorter(runner, base, is_held, most_sources, cache);
  for (std::size_t i = 0; i < base.sources.size(); ++i) {
    const Source& source = base.sources[i].source;
    const auto state = std::find_if(present.begin(), present.end(), [&](const SourceState& one) {
      return one.name == source.name;
    });
    if (state == present.end() || !fs::is_directory(source.path))
      throw needs_own_build("there is no checkout at " + source.path.string(), "put it back");
    sorter.add_checkout(i, *state);
  }
  try {
    return sorter.sort();
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) throw;
    // Then the one file is not the cause.
    for (const SourceBase& checkout : base.sources) refuse_if_far(runner, checkout, false);
    throw;
  }
}

void prepare_changes(const Runner& runner, const PublishedBase& base, const AnswerCache& cache) {
  IncludeGraph(runner, base.sources, cache).prepare();
}

}  // namespace jaxstack
