#include "bazel/source_watch.h"

#include <ctime>
#include <limits>
#include <thread>

#include "bazel/bazel_call.h"
#include "bazel/options.h"
#include "bazel/repositories.h"
#include "bazel/spoilt_outputs.h"
#include "bazel/unwatched_builds.h"
#include "sources/workspace_sources.h"
#include "tools/bazelrc.h"
#include "util/hash.h"

namespace jaxstack {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BazelCommand, program, workspace, env,
                                                startup_options, options, targets, rc_files,
                                                output_base, keeps_lock_file)

namespace {

constexpr int kBuildNoteVersion = 1;

// A build in one output base that is not known to have been left alone.
struct BuildNote {
  std::vector<BazelCommand> commands;
  std::int64_t started = 0;
  std::int64_t ended = 0;  // Zero if jaxstack was killed, and so never looked.
  std::vector<fs::path> touched = {};
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BuildNote, commands, started, ended, touched)

fs::path build_note_path(const Workspace& workspace, const fs::path& output_base) {
  return workspace.state() / "building" / (sha256(output_base.string()).substr(0, 12) + ".json");
}

std::optional<std::set<std::string>> ask_for_readers(const Runner& runner,
                                                     const Workspace& workspace,
                                                     const BuildNote& note,
                                                     const Strings& file_names) {
  constexpr std::size_t kMostNames = 500;
  if (file_names.size() > kMostNames) return std::nullopt;
  Strings patterns;
  std::transform(file_names.begin(), file_names.end(), std::back_inserter(patterns), literal_regex);
  std::set<std::string> outputs;
  for (const BazelCommand& command : note.commands) {
    if (command.targets.empty() || lacks_secret(command)) return std::nullopt;
    const std::string query = fmt::format("inputs('(.*/)?({})', deps(set(\"{}\")))",
                                          join(patterns, "|"), join(command.targets, "\" \""));
    try {
      auto found = outputs_in_action_graph(query_actions(
          runner, command, {"--output=jsonproto", "--include_commandline=false", query},
          workspace.private_folder() / "query.out"));
      if (!found) return std::nullopt;
      outputs.merge(*found);
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
      return std::nullopt;
    }
  }
  return outputs;
}

std::vector<fs::path> outputs_spoilt_by(const Runner& runner, const Workspace& workspace,
                                        const std::vector<Source>& sources, const BuildNote& note,
                                        const BazelCommand& next) {
  // A server whose client was killed may still be writing, and answers only when it has stopped.
  if (note.ended == 0) bazel_output_base(runner, next);
  const Touched until_now = find_touched(runner, watched_sources(sources, {next}), note.started,
                                         std::numeric_limits<std::int64_t>::max());
  // With other BUILD files, Bazel would speak of other actions than those that it ran.
  const bool is_same_graph =
      std::none_of(until_now.files.begin(), until_now.files.end(), is_bazel_file);
  const ReaderQuery readers_of = [&](const Strings& file_names) {
    return is_same_graph ? ask_for_readers(runner, workspace, note, file_names) : std::nullopt;
  };
  std::vector<fs::path> spoilt;
  for (const fs::path& root : list_directory(next.output_base / "execroot")) {
    for (fs::path& output : find_spoilt_outputs(
             root, note.started, note.ended == 0 ? until_now.files : note.touched, readers_of))
      spoilt.push_back(std::move(output));
  }
  return spoilt;
}

bool delete_output(const fs::path& output) {
  // Bazel protects the folders that actions make.
  fs::permissions(output.parent_path(), fs::perms::owner_write, fs::perm_options::add);
  return fs::remove(output);
}

}  // namespace

std::int64_t file_system_time(const Workspace& workspace) {
  fs::create_directories(workspace.state() / "building");
  const std::int64_t time =
      change_time(File::create(workspace.state() / "building/clock", 0644).info());
  // Where times are whole seconds, a write in this same second must count as later.
  return time % 1'000'000'000 == 0 ? time - 1 : time;
}

void wait_for_next_tick() {
  timespec tick{};
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  std::this_thread::sleep_for(std::chrono::nanoseconds(tick.tv_nsec));
}

std::vector<Source> watched_sources(std::vector<Source> sources,
                                    const std::vector<BazelCommand>& commands) {
  for (const BazelCommand& command : commands) {
    for (const auto& [name, folder] : local_repositories(command.output_base)) {
      const fs::path real = fs::canonical(folder);
      const auto holds_it = [&](const Source& source) {
        const std::string below = relative_inside(real, fs::weakly_canonical(source.path));
        return !below.starts_with('/');
      };
      if (std::none_of(sources.begin(), sources.end(), holds_it))
        sources.push_back({name, real, {}});
    }
  }
  return sources;
}

SourceWatch::SourceWatch(const Runner& runner, const Workspace& workspace,
                         std::vector<BazelCommand> commands, const Strings& changed_headers)
    : runner_(runner),
      workspace_(workspace),
      commands_(std::move(commands)),
      sources_(sources_of(workspace)) {
  std::map<fs::path, std::vector<BazelCommand>> by_server;
  for (const BazelCommand& command : commands_) by_server[command.output_base].push_back(command);
  for (const auto& [output_base, theirs] : by_server) {
    const BazelCommand& next = theirs[0];
    const fs::path path = build_note_path(workspace, output_base);
    if (const auto earlier = load_state_as<BuildNote>(path, kBuildNoteVersion)) {
      delete_outputs(outputs_spoilt_by(runner, workspace, sources_, *earlier, next), next,
                     "A source changed during an earlier build", true);
    }
    delete_outputs(
        find_unwatched_spoilt(runner, workspace, watched_sources(sources_, theirs), theirs), next,
        "A source was written since a plain `bazel` began to build", false);
    for (const fs::path& root : list_directory(output_base / "execroot")) {
      if (changed_headers.empty()) break;
      delete_outputs(find_outdated_objects(root, changed_headers), next,
                     summarize(changed_headers) + " changed", false);
    }
    fs::remove(path);
  }
  started_ = file_system_time(workspace);
  note(0, {});
  states_ = std::async(std::launch::async, [this] {
    wait_for_next_tick();
    return read_sources(runner_, sources_, workspace_.cache(runner_));
  });
}

SourceWatch::~SourceWatch() {
  try {
    if (!is_finished_) finish();
  } catch (const std::exception&) {
    return;  // The note stays, so the next watch looks instead.
  }
}

void SourceWatch::delete_outputs(const std::vector<fs::path>& outputs, const BazelCommand& next,
                                 std::string_view reason, bool is_guarded) {
  const bool may_return = !is_guarded && !outputs.empty() && has_cache(effective_options(next));
  std::size_t count = 0;
  for (const fs::path& output : outputs) {
    if (may_return && fs::is_regular_file(output)) doubted_[output] = sha256_of(File::open(output));
    count += delete_output(output) ? 1 : 0;
  }
  if (count > 0)
    runner_.console().note(
        fmt::format("{}, so Bazel makes {} of its outputs again", reason, count));
}

bool SourceWatch::delete_returned_outputs(const BazelCommand& command) {
  const Strings caches = option_values(effective_options(command), "disk_cache");
  return std::erase_if(doubted_, [&](const auto& entry) {
           const auto& [output, digest] = entry;
           if (relative_inside(output, command.output_base).starts_with('/') ||
               !fs::is_regular_file(output) || sha256_of(File::open(output)) != digest)
             return false;
           // Without the content, the cache's entry for the action is a miss.
           if (!caches.empty() && !caches.back().empty()) {
             fs::remove(resolve_path(command.workspace, caches.back()) / "cas" /
                        digest.substr(0, 2) / digest);
           }
           return delete_output(output);
         }) > 0;
}

void SourceWatch::note(std::int64_t ended, const std::vector<fs::path>& touched) const {
  std::map<fs::path, BuildNote> notes;
  for (const BazelCommand& command : commands_)
    notes.try_emplace(command.output_base, BuildNote{{}, started_, ended, touched})
        .first->second.commands.push_back(command);
  for (const auto& [output_base, each] : notes)
    save_state(build_note_path(workspace_, output_base), kBuildNoteVersion, each);
}

Touched SourceWatch::finish(const std::vector<fs::path>& also) {
  is_finished_ = true;
  // The state must have been read within the span that is searched.
  states_.wait();
  // A time far in the future comes from another clock, and says nothing.
  constexpr std::int64_t kSlack = 5'000'000'000;
  const std::int64_t ended = file_system_time(workspace_);
  Touched touched =
      find_touched(runner_, watched_sources(sources_, commands_), started_, ended + kSlack);
  for (const fs::path& file : also) {
    const auto is_it = [&](const fs::path& other) { return fs::weakly_canonical(other) == file; };
    if (std::none_of(touched.files.begin(), touched.files.end(), is_it))
      touched.files.push_back(file);
  }
  if (touched.files.empty() && !touched.has_folders) {
    dismiss();
  } else {
    note(ended, touched.files);
    for (const BazelCommand& command : commands_) note_watched(command.output_base, ended);
  }
  return touched;
}

void SourceWatch::dismiss() {
  is_finished_ = true;
  const std::int64_t now = file_system_time(workspace_);
  for (const BazelCommand& command : commands_) {
    note_watched(command.output_base, now);
    fs::remove(build_note_path(workspace_, command.output_base));
  }
}

}  // namespace jaxstack
