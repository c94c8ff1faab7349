#include "sources/pin_descent.h"

#include "sources/checkouts.h"

namespace jaxstack {
namespace {

// The lines of the pin's file that may name a commit, as the workspace has had them of late.
std::string earlier_pin_lines(const Runner& runner, const Workspace& workspace, const Pin& pin) {
  const Git stack(runner, workspace.root);
  const Strings visited = visited_commits(stack);
  if (visited.empty()) return "";
  Strings arguments = {"--literal-pathspecs", "grep", "-h", "--no-color", "-E", "[0-9a-f]{12}"};
  append(arguments, visited);
  append(arguments, {"--", relative_inside(pin.file, workspace.root)});
  return stack.query_offline(arguments).out;
}

// `ahead` has the parents of each commit that the pin lacks. Whatever lies on top of a commit of
// the user's is a part of that work, so only the lowest ones count.
bool starts_with_work_of_others(const Git& git, const std::string& pin,
                                const std::map<std::string, Strings>& ahead) {
  const Strings unpushed = split(git.query({"rev-list", "--missing=allow-any", "--ignore-missing",
                                            "HEAD", "--not", "--remotes", kLastPinRef, pin, "--"})
                                     .out,
                                 "\n");
  if (unpushed.size() == ahead.size()) return false;
  std::set<std::string> own = commits_made_here(git);
  own.insert(unpushed.begin(), unpushed.end());
  return std::ranges::any_of(ahead, [&](const auto& commit) {
    return !own.contains(commit.first) &&
           std::ranges::none_of(commit.second,
                                [&](const std::string& parent) { return ahead.contains(parent); });
  });
}

}  // namespace

Strings visited_commits(const Git& git) {
  constexpr std::size_t kMostCommits = 40;
  Strings commits;
  for (const std::string& id :
       split(git.query({"rev-list", "--walk-reflogs", "--max-count=2000", "HEAD"}).out, "\n")) {
    if (commits.size() < kMostCommits && !contains(commits, id)) commits.push_back(id);
  }
  return commits;
}

std::set<std::string> commits_made_here(const Git& git) {
  const Strings actions = {"commit*",
                           "cherry-pick*",
                           "am:*",
                           "revert:*",
                           "*(pick):*",
                           "*(continue):*",
                           "*(reword):*",
                           "*(edit):*",
                           "*(squash):*",
                           "*(fixup):*",
                           "jaxstack update (rebase)*"};
  std::set<std::string> made;
  for (const std::string& line :
       split(git.query({"log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs"}).out,
             "\n")) {
    const std::size_t space = line.find(' ');
    if (matches_any(actions, line.substr(space + 1))) made.insert(line.substr(0, space));
  }
  return made;
}

Drift PinnedCheckout::find_drift(const Runner& runner, const Workspace& workspace) const {
  const Git git(runner, path);
  // With --missing, no version of git asks the server of a blobless clone.
  const Outcome listed = git.query({"rev-list", "--missing=allow-any", "--left-right", "--parents",
                                    "--end-of-options", pin.commit + "^{commit}...HEAD", "--"});
  if (!listed.ok() || contains(listed.out, "<")) return Drift::apart;
  std::map<std::string, Strings> ahead;
  for (const std::string& line : split(listed.out, "\n")) {
    const Strings ids = split(line, "> ");
    ahead[ids[0]] = {ids.begin() + 1, ids.end()};
  }
  if (ahead.empty()) return Drift::none;
  // A release branch is often ahead of its own pin, and the settings may ask for that branch.
  if (starts_with_work_of_others(git, pin.commit, ahead)) {
    const std::string chosen = is_submodule() ? "" : clone_ref(runner, workspace, *source);
    if (chosen.empty() || git.branch() != chosen) return Drift::ahead;
  }
  // A commit that was once the pin is upstream's, whoever made it and wherever it was fetched from.
  const std::string earlier =
      is_submodule() ? earlier_pin : earlier_pin_lines(runner, workspace, pin);
  const auto was_pinned = [&](const auto& commit) {
    return contains(earlier, short_commit(commit.first));
  };
  return std::ranges::any_of(ahead, was_pinned) ? Drift::ahead : Drift::none;
}

std::string PinnedCheckout::describe_astray() const {
  if (is_submodule())
    return fmt::format("the submodule {} is not at {}, the commit that is recorded for it", name,
                       short_commit(pin.commit));
  return fmt::format("{} {}: {} names {}", name,
                     drift == Drift::ahead ? "is ahead of its pin by commits that are not yours"
                                           : "does not descend from its pin",
                     relative_inside(pin.file, fs::current_path()), short_commit(pin.commit));
}

std::string PinnedCheckout::cure() const {
  return drift == Drift::ahead && !is_submodule() ? "jaxstack update --back" : "jaxstack update";
}

std::vector<PinnedCheckout> pinned_checkouts(const Workspace& workspace, const Strings& names) {
  for (const std::string& name : names) workspace.recipe.source(name);
  std::vector<PinnedCheckout> all;
  for (const SourceRecipe& source : workspace.recipe.sources) {
    if (!names.empty() && !contains(names, source.name)) continue;
    const fs::path& path = workspace.settings.sources.at(source.name).path;
    const bool is_checkout = !path.empty() && path != workspace.root && fs::exists(path / ".git");
    Pin pin = is_checkout ? live_pin(workspace, source).value_or(Pin()) : Pin();
    if (!pin.commit.empty()) {
      all.push_back({source.name, &source, path, std::move(pin)});
    } else if (!names.empty()) {
      throw usage_error(fmt::format("source `{}` has no {}", source.name,
                                    is_checkout ? "pinned commit" : "git checkout of its own"),
                        "name another source, or none");
    }
  }
  return all;
}

std::vector<PinnedCheckout> submodules_of(const Runner& runner, const Workspace& workspace,
                                          const std::string& name, const fs::path& checkout) {
  if (!fs::exists(checkout / ".gitmodules") || !fs::exists(checkout / ".git")) return {};
  const Git git(runner, checkout);
  const std::vector<PinnedCheckout> pinned = pinned_checkouts(workspace);
  Strings paths;
  for (const std::string& setting :
       split(git.query({"config", "-z", "--file=.gitmodules", "--get-regexp", R"(\.path$)"}).out,
             {"\0", 1})) {
    const std::string path = setting.substr(setting.find('\n') + 1);
    const auto is_it = [&](const PinnedCheckout& each) { return each.path == checkout / path; };
    if (fs::exists(checkout / path / ".git") && std::ranges::none_of(pinned, is_it))
      paths.push_back(path);
  }
  if (paths.empty()) return {};
  // The index, as for `git submodule update`: a commit that the user has staged is meant.
  paths.insert(paths.begin(), {"--literal-pathspecs", "ls-files", "--stage", "-z", "--"});
  std::vector<PinnedCheckout> all;
  for (const std::string& entry : split(git.query(paths).out, {"\0", 1})) {
    const Strings fields = split(entry, " \t");
    if (fields.at(0) != "160000" || fields.at(2) != "0") continue;
    const std::string path = entry.substr(entry.find('\t') + 1);
    all.push_back({fmt::format("{}/{}", name, path), nullptr, checkout / path, Pin()});
    all.back().pin.commit = fields[1];
  }
  return all;
}

std::vector<PinnedCheckout> outermost_checkouts(const Runner& runner, const Workspace& workspace) {
  std::vector<PinnedCheckout> all = pinned_checkouts(workspace);
  std::set<fs::path> seen;
  for (const PinnedCheckout& each : all) seen.insert(each.path);
  const auto add_submodules = [&](const std::string& name, const fs::path& path) {
    if (path.empty() || !seen.insert(path).second) return;
    for (PinnedCheckout& each : submodules_of(runner, workspace, name, path)) {
      seen.insert(each.path);
      all.push_back(std::move(each));
    }
  };
  add_submodules(workspace.recipe.name, workspace.root);
  for (const auto& [name, source] : workspace.settings.sources) add_submodules(name, source.path);
  return all;
}

std::vector<PinnedCheckout> astray_checkouts(const Runner& runner, const Workspace& workspace) {
  if (workspace.settings.prebuilt.is_on()) return {};
  std::vector<PinnedCheckout> all = outermost_checkouts(runner, workspace);
  for (std::size_t i = 0; i < all.size(); ++i) {
    all[i].drift = all[i].find_drift(runner, workspace);
    const std::vector<PinnedCheckout> inner =
        submodules_of(runner, workspace, all[i].name, all[i].path);
    all.insert(all.end(), inner.begin(), inner.end());
  }
  std::erase_if(all, [](const PinnedCheckout& each) { return each.drift == Drift::none; });
  return all;
}

void warn_of_astray_checkouts(const Runner& runner, const Workspace& workspace) {
  for (const PinnedCheckout& each : astray_checkouts(runner, workspace))
    Console::warn(each.describe_astray(), "run `" + each.cure() + "`");
}

}  // namespace jaxstack
