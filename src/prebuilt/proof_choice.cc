#include "prebuilt/proof_choice.h"

#include "bazel/source_watch.h"
#include "prebuilt/file_kinds.h"
#include "prebuilt/library_sources.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// The C++ files in which the checkout differs from a commit, as that has them.
Originals originals_at(const Runner& runner, const Source& source, const std::string& commit) {
  const SourceState present = read_sources(runner, {source}).at(0);
  Originals originals;
  for (const auto& [path, entries] :
       changed_entries(runner, source, {"", "", commit, "", {}}, present)
           .value_or(EntryChanges())) {
    if (!is_source_or_header(path) || is_test_name(path)) continue;
    std::optional<std::string>& text = originals[fs::weakly_canonical(source.path / path)];
    if (!entries.first.empty()) text = Git(runner, source.path).blob(entries.first);
  }
  return originals;
}

// The sources of a library that not all candidates have alike, with the quickest to compile first.
std::vector<std::pair<fs::path, PublishedLibrary*>> telling_sources(
    const std::map<std::string, Originals>& candidates, std::deque<PublishedLibrary>& libraries) {
  std::set<std::tuple<std::uintmax_t, fs::path, PublishedLibrary*>> by_size;
  for (const auto& candidate : candidates) {
    for (const auto& entry : candidate.second) {
      const fs::path& file = entry.first;
      const auto agrees = [&](const auto& other) {
        return other.second.contains(file) && other.second.at(file) == entry.second;
      };
      if (!is_compiled_source(file.native()) || is_device_source(file.native()) || !entry.second ||
          !fs::exists(file) || std::all_of(candidates.begin(), candidates.end(), agrees))
        continue;
      for (PublishedLibrary& library : libraries) {
        if (library.holds(file.filename())) by_size.emplace(fs::file_size(file), file, &library);
      }
    }
  }
  std::vector<std::pair<fs::path, PublishedLibrary*>> sources;
  sources.reserve(by_size.size());
  for (const auto& [size, file, library] : by_size) sources.emplace_back(file, library);
  return sources;
}

bool passes_proof(const GraftContext& context, const Originals& originals, const CompileJob& job,
                  PublishedLibrary& library) {
  const std::int64_t started = file_system_time(context.workspace);
  SourceObjects objects(context.runner, context.workspace, context.base, originals, started);
  try {
    objects.compile({{job, SourceObjects::Version::twin}});
    return prove(library.base(), *objects.get(job, SourceObjects::Version::twin).object)
        .has_value();
  } catch (const std::runtime_error&) {
    // Another commit may not even compile with this one's generated headers.
    throw_if_interrupted();
    return false;
  }
}

}  // namespace

std::optional<std::string> choose_by_proof(const GraftContext& context, const PublishedWheel& wheel,
                                           const Source& source, const Strings& commits) {
  constexpr std::size_t kMostTried = 6;
  std::map<std::string, Originals> candidates;
  for (const std::string& commit : commits)
    candidates[commit] = originals_at(context.runner, source, commit);
  std::deque<PublishedLibrary> libraries = libraries_of(wheel);
  const auto telling = telling_sources(candidates, libraries);
  Strings left = commits;
  bool has_passed = telling.empty();
  for (std::size_t i = 0; i < std::min(telling.size(), kMostTried) && left.size() > 1; ++i) {
    const fs::path& file = telling[i].first;
    const std::vector<CompileJob> jobs = context.commands.jobs_for(*wheel.recipe, {file})[file];
    Strings passed;
    std::copy_if(left.begin(), left.end(), std::back_inserter(passed),
                 [&](const std::string& commit) {
                   return std::any_of(jobs.begin(), jobs.end(), [&](const CompileJob& job) {
                     return passes_proof(context, candidates.at(commit), job, *telling[i].second);
                   });
                 });
    if (passed.empty()) continue;
    has_passed = true;
    left = passed;
  }
  return has_passed ? std::optional(left.at(0)) : std::nullopt;
}

}  // namespace jaxstack
