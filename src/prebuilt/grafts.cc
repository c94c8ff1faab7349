#include "prebuilt/grafts.h"

#include <future>

#include "hot/background.h"
#include "hot/edits.h"
#include "prebuilt/library_graft.h"
#include "prebuilt/published.h"
#include "prebuilt/source_text.h"

namespace jaxstack {
namespace {

// Takes the changes through their compiles to each library that holds one of them.
class ChangeGrafter {
 public:
  ChangeGrafter(const GraftContext& context, const SourceStates& present, Timings& timings)
      : context_(context), timings_(timings), libraries_(libraries_of(context.base)) {
    const auto is_held = [&](const std::string& name) {
      return std::any_of(libraries_.begin(), libraries_.end(),
                         [&](PublishedLibrary& library) { return library.holds(name); });
    };
    changes_ = find_changes(context.runner, context.base, present, is_held,
                            static_cast<std::size_t>(context.workspace.settings.hot.max_files),
                            context.workspace.cache(context.runner));
    for (const fs::path& file : files_to_debug(context.runner, context.workspace)) {
      if (is_held(file.filename()) &&
          changes_.originals.try_emplace(file, read_file(file)).second &&
          std::find(changes_.sources.begin(), changes_.sources.end(), file) ==
              changes_.sources.end())
        changes_.sources.push_back(file);
    }
    if (!changes_.header_names.empty()) add_untracked_includers(is_held);
    for (PublishedLibrary& library : libraries_) {
      for (const fs::path& source : changes_.sources) {
        if (library.holds(source.filename())) held_[&library].push_back(source);
      }
    }
  }

  void rehearse() {
    for (const auto& [job, version] : requests()) {
      if (version == SourceObjects::Version::edited)
        context_.runner.run(job.command({"-c", job.source, "-o", "/dev/null"}));
    }
    for (const auto& [library, sources] : held_) {
      for (const fs::path& source : sources) {
        context_.runner.skips(fmt::format("prove the unedited {} against {}, and graft it",
                                          shown(source), library->name()));
      }
    }
  }

  PublishedGrafts graft(std::int64_t started, const std::map<std::string, std::string>& installed) {
    const HotFolders folders(context_.workspace);
    folders.prune();
    SourceObjects objects(context_.runner, context_.workspace, context_.base, changes_.originals,
                          started);
    compile(objects, installed);
    PublishedGrafts grafts;
    std::set<fs::path> carried;
    std::vector<const GraftFolder*> spent;
    for (PublishedLibrary& library : libraries_) {
      if (!held_.contains(&library)) continue;
      LibrarySources sources(context_, changes_.originals, objects, library, timings_);
      const auto present = installed.find(library.path());
      const LibraryGraft made = graft_library(sources, held_.at(&library),
                                              present == installed.end() ? "" : present->second);
      carried.insert(made.sources.begin(), made.sources.end());
      if (!made.finished) continue;
      if (!made.finished->file.empty()) spent.push_back(&library.folder());
      for (const std::string& file : made.finished->note.files) {
        if (!contains(grafts.files, file)) grafts.files.push_back(file);
      }
      grafts.libraries[library.path()] = *made.finished;
    }
    for (const fs::path& source : changes_.sources) {
      if (changes_.originals.contains(source) && !carried.contains(source)) account_for(source);
    }
    make_spares_later(context_.runner, folders, spent);
    grafts.reads = objects.read_by_edits();
    return grafts;
  }

 private:
  std::string shown(const fs::path& file) const {
    return relative_inside(file, fs::weakly_canonical(context_.workspace.root));
  }

  // A database may list generated sources, which are in no commit that was scanned.
  void add_untracked_includers(const HoldsSource& is_held) {
    std::vector<fs::path>& sources = changes_.sources;
    const std::vector<fs::path> listed = context_.commands.listed_sources();
    const std::set<fs::path> tracked =
        listed.empty() ? std::set<fs::path>() : tracked_sources(context_.runner, context_.base);
    for (const fs::path& file : listed) {
      if (tracked.contains(file) || !is_held(file.filename()) ||
          std::find(sources.begin(), sources.end(), file) != sources.end())
        continue;
      const std::string text = read_file(file);
      const Tokens tokens = tokens_of(text);
      if (std::any_of(tokens.begin(), tokens.end(), [&](std::string_view token) {
            return changes_.header_names.contains(token);
          }))
        sources.push_back(file);
    }
  }

  // Each edit beside its twin, for all wheels at once.
  std::vector<SourceObjects::Request> requests() {
    std::vector<SourceObjects::Request> all;
    for (const PublishedWheel& wheel : context_.base.wheels) {
      std::set<fs::path> sources;
      for (const auto& [library, held] : held_) {
        if (&library->wheel() == &wheel) sources.insert(held.begin(), held.end());
      }
      if (sources.empty()) continue;
      CompileCommands::Jobs jobs =
          context_.commands.jobs_for(*wheel.recipe, {sources.begin(), sources.end()});
      for (const fs::path& source : sources) {
        const auto original = changes_.originals.find(source);
        if (original != changes_.originals.end() && !original->second) continue;
        if (jobs[source].empty() && context_.commands.is_listed()) {
          throw needs_own_build(
              fmt::format("{} may be in {}, and the compilation database has no command for it",
                          shown(source), wheel.distribution),
              "add one");
        }
        for (const CompileJob& job : jobs[source]) {
          all.emplace_back(job, SourceObjects::Version::edited);
          all.emplace_back(job, SourceObjects::Version::twin);
        }
      }
    }
    return all;
  }

  void compile(SourceObjects& objects, const std::map<std::string, std::string>& installed) {
    timings_.enter("bazel");
    const std::vector<SourceObjects::Request> all = requests();
    timings_.enter("compile");
    // Once a library has a graft, the last refresh has left a copy ready.
    auto copied = std::async(std::launch::async, [&] {
      for (const auto& entry : held_) {
        const PublishedLibrary& library = *entry.first;
        for (const fs::path& left : glob_paths(escape_pattern(library.folder().path()) + "/new-*"))
          remove_large_file(left);
        const auto present = installed.find(library.path());
        if (present != installed.end() &&
            present->second != library.wheel().files.at(library.path()))
          continue;
        const FileLock lock = library.folder().lock();
        library.folder().ensure_spare();
      }
    });
    objects.compile(all);
    timings_.enter("link");
    copied.get();
  }

  // For an edited source of which no library has anything. That is a proof of nothing, so it is
  // passed over only if the build does not compile it for these wheels.
  void account_for(const fs::path& source) {
    timings_.enter("bazel");
    for (const PublishedWheel& wheel : context_.base.wheels) {
      if (!context_.commands.builds(*wheel.recipe, source)) continue;
      throw needs_own_build(
          changes_.originals.at(source)
              ? fmt::format("the proof of {} is empty: no library of {} {} has a function or a "
                            "variable from it. The likely cause is that the release does not link "
                            "that file, or is of another commit",
                            shown(source), wheel.distribution, wheel.version)
              : fmt::format("{} is a new source, and nothing that is grafted calls it",
                            shown(source)));
    }
    if (changes_.originals.at(source))
      context_.runner.console().note(shown(source) + " is in none of the published libraries");
  }

  const GraftContext& context_;
  Timings& timings_;
  std::deque<PublishedLibrary> libraries_;
  BaseChanges changes_;
  std::map<PublishedLibrary*, std::vector<fs::path>> held_;  // By their file names alone.
};

}  // namespace

PublishedGrafts graft_changes(const GraftContext& context, const SourceStates& present,
                              std::int64_t started,
                              const std::map<std::string, std::string>& installed,
                              Timings& timings) {
  ChangeGrafter grafter(context, present, timings);
  if (!context.runner.dry_run()) return grafter.graft(started, installed);
  grafter.rehearse();
  return {};
}

void prepare_published(const Runner& runner, const Workspace& workspace,
                       const PublishedBase& base) {
  auto scanned = std::async(std::launch::async,
                            [&] { prepare_changes(runner, base, workspace.cache(runner)); });
  // A smaller one is copied in no time.
  constexpr std::uintmax_t kLargeLibrary = 32 << 20;
  const std::deque<PublishedLibrary> libraries = libraries_of(base);
  std::vector<const GraftFolder*> large;
  for (const PublishedLibrary& library : libraries) {
    try {
      library.folder().index_for_reading();
      if (fs::file_size(library.folder().library()) > kLargeLibrary)
        large.push_back(&library.folder());
    } catch (const CannotGraft& refusal) {
      Console::warn(fmt::format("{} takes no graft: {}", library.path(), refusal.what()),
                    "every edit of C++ will be refused");
    }
  }
  scanned.get();
  make_spares_later(runner, HotFolders(workspace), large);
}

}  // namespace jaxstack
