#include "tools/clone.h"

#include <chrono>
#include <future>
#include <mutex>

#include "tools/git.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

constexpr const char* kCloneSuffix = ".jaxstack-clone";
// A finished clone, while its files move up into a folder that already existed.
constexpr const char* kWholeClone = ".jaxstack-cloned";

// Whether that move was cut short, and can be finished without replacing anything.
bool is_half_moved(const fs::path& folder) {
  std::error_code ignored;
  const std::vector<fs::path> rest = list_directory(folder / kWholeClone);
  return fs::is_directory(folder / kWholeClone, ignored) &&
         std::none_of(rest.begin(), rest.end(), [&](const fs::path& entry) {
           return fs::exists(fs::symlink_status(folder / entry.filename()));
         });
}

// All clones share one line on a terminal; a log gets a line now and then.
class CloneProgress {
 public:
  explicit CloneProgress(const Console& console) : console_(console) {}
  CloneProgress(const CloneProgress&) = delete;
  CloneProgress& operator=(const CloneProgress&) = delete;
  ~CloneProgress() { console_.transient(""); }

  void update(const std::string& name, std::string_view line) {
    const std::lock_guard lock(mutex_);
    latest_[name] = replace_all(std::string(line.substr(0, line.find('%') + 1)), "remote: ", "");
    Strings parts;
    for (const auto& [source, text] : latest_) parts.push_back(fmt::format("{}: {}", source, text));
    console_.transient(join(parts, "   "));
    if (!console_.interactive() && Clock::now() - logged_ > std::chrono::seconds(10)) {
      logged_ = Clock::now();
      console_.note(join(parts, "   "));
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  const Console& console_;
  std::mutex mutex_;
  std::map<std::string, std::string> latest_;
  Clock::time_point logged_ = Clock::now();
};

bool looks_like_commit(const std::string& ref) {
  return ref.size() >= 4 && ref.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
}

// A wrong name is found in a second here, and after a long download otherwise.
void check_ref(const Runner& runner, const CloneRequest& request) {
  if (request.ref.empty() || looks_like_commit(request.ref) || request.ref.starts_with("refs/"))
    return;
  const Strings names = remote_refs(runner, request.url);
  if (contains(names, request.ref)) return;
  throw usage_error(fmt::format("{} has no branch or tag `{}`", request.url, request.ref),
                    fmt::format("the nearest is `{}`; name one with {}",
                                nearest(request.ref, names), request.ref_hint));
}

void fill(const Runner& runner, const CloneRequest& request, const fs::path& staged,
          CloneProgress& progress) {
  const auto run = [&](const fs::path& folder, const Strings& arguments, const std::string& hint) {
    Strings messages;
    const int status =
        runner.run(Git(runner, folder).command(arguments), [&](std::string_view line) {
          contains(line, "% (") ? progress.update(request.name, line)
                                : void(messages.emplace_back(line));
        });
    if (status != 0) {
      throw Error(fmt::format("cannot clone {} from {}:\n  {}", request.name, request.url,
                              join(messages, "\n  ")),
                  hint);
    }
  };
  const std::string retry = "check the address and the network, then run the command again";
  run(".",
      {"clone", "--progress", "--filter=blob:none", "--no-checkout", "--origin=origin",
       "--config=jaxstack.cloned=true", "--", request.url, staged},
      retry);
  const Git git(runner, staged);
  std::string ref = request.ref.empty() ? "HEAD" : request.ref;
  // A commit or a pull request's head may be on no branch.
  if (runner.obtain(false, [&] {
        return git.resolve("origin/" + ref).empty() && git.resolve(ref).empty();
      })) {
    run(staged, {"fetch", "--progress", "--", "origin", ref},
        "name another ref with " + request.ref_hint);
    ref = "FETCH_HEAD";
  }
  run(staged, {"checkout", "--progress", "--force", "--guess", ref, "--"}, retry);
  if (!request.is_provisional) return;
  run(staged, {"checkout", "--quiet", "--detach"}, retry);
  run(staged, {"update-ref", kPlacedRef, "HEAD"}, retry);
}

void clone_one(const Runner& runner, const CloneRequest& request, CloneProgress& progress) {
  const fs::path& destination = request.destination;
  const bool in_place = fs::exists(destination);
  const fs::path staged =
      in_place ? destination / kCloneSuffix
               : destination.parent_path() / ("." + destination.filename().string() + kCloneSuffix);
  if (runner.dry_run()) return fill(runner, request, destination, progress);
  if (is_half_moved(destination)) return move_folder(destination / kWholeClone, destination);
  fs::remove_all(staged);
  try {
    fill(runner, request, staged, progress);
    if (request.finish) request.finish(staged);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staged, ignored);
    throw;
  }
  if (in_place) fs::rename(staged, destination / kWholeClone);
  move_folder(in_place ? destination / kWholeClone : staged, destination);
}

}  // namespace

void clone_all(const Runner& runner, const std::vector<CloneRequest>& requests) {
  for (const CloneRequest& request : requests) {
    if (request.ref.starts_with('-'))
      throw usage_error(request.ref + " is not a ref", "name one with " + request.ref_hint);
    runner.perform([&] { check_ref(runner, request); });
  }
  CloneProgress progress(runner.console());
  std::vector<std::future<void>> clones;
  for (const CloneRequest& request : requests) {
    runner.console().note(fmt::format("Cloning {}{} into {}", request.url,
                                      request.ref.empty() ? "" : " at " + request.ref,
                                      request.destination.string()));
    clones.push_back(std::async(runner.dry_run() ? std::launch::deferred : std::launch::async,
                                [&] { clone_one(runner, request, progress); }));
  }
  for (auto& clone : clones) clone.get();
}

std::string fetch_commit(const Runner& runner, const std::string& name, const fs::path& checkout,
                         const std::string& commit, const Strings& urls) {
  const Git git(runner, checkout);
  if (std::string id = git.resolve(commit); !id.empty()) return id;
  Strings remotes = git.lines({"remote"});
  for (const std::string& url : urls) {
    if (!url.empty() && !contains(remotes, url)) remotes.push_back(url);
  }
  Strings messages;
  for (const std::string& remote : remotes) {
    runner.done(fmt::format("Fetching {} from {}", short_commit(commit), remote));
    if (runner.run(git.command({"fetch", "--no-auto-gc", "--", remote, commit}),
                   [&](std::string_view line) { messages.emplace_back(line); }) == 0)
      return runner.obtain(std::string(), [&] { return git.resolve("FETCH_HEAD"); });
  }
  if (remotes.empty()) messages.emplace_back("it is not there, and the checkout has no remote");
  throw Error(
      fmt::format("cannot fetch {} for {}:\n  {}", commit, name, join(messages, "\n  ")),
      fmt::format("check the network, or fetch the commit with `git -C {} fetch URL {}`",
                  shell_quote(relative_inside(checkout, fs::current_path())), shell_quote(commit)));
}

Strings remote_refs(const Runner& runner, const std::string& url) {
  const std::string listing = runner.query_or_throw(
      Git(runner, ".").command({"ls-remote", "--heads", "--tags", "--refs", "--", url}),
      "cannot reach " + url, "check the address, the network and your credentials");
  Strings names;
  for (const std::string& line : split(listing, "\n")) {
    names.push_back(line.substr(line.find('/', line.find("refs/") + 5) + 1));
  }
  return names;
}

bool is_free_for_clone(const fs::path& folder) {
  const std::vector<fs::path> entries = list_directory(folder);
  return !fs::exists(fs::symlink_status(folder)) ||
         (fs::is_directory(folder) &&
          (entries.empty() || entries == std::vector{folder / kCloneSuffix} ||
           is_half_moved(folder)));
}

bool is_our_clone(const Runner& runner, const fs::path& checkout) {
  // A worktree of such a clone is the user's own.
  return fs::is_directory(checkout / ".git") &&
         Git(runner, checkout).query({"config", "--local", "--get", "jaxstack.cloned"}).ok();
}

}  // namespace jaxstack
