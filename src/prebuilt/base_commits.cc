#include "prebuilt/base_commits.h"

#include "sources/checkout_files.h"
#include "sources/checkouts.h"
#include "sources/stack_clone.h"
#include "sources/workspace_sources.h"
#include "tools/clone.h"
#include "update/patch_swap.h"
#include "util/hash.h"

namespace jaxstack {

// These member names are the stored format: add to them, and never rename one.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BaseCandidate, upstream, commit, wheels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BaseCommits, sources, is_sure)

namespace {

constexpr int kBaseCommitsVersion = 1;
constexpr const char* kBaseRefs = "refs/jaxstack/prebuilt/";
// Each worktree has its own HEAD, and so its own meaning of a name.
constexpr const char* kNamedBaseRefs = "refs/worktree/jaxstack/prebuilt/";

fs::path base_commits_file(const Workspace& workspace) {
  return workspace.state() / "prebuilt.json";
}

bool is_commit_id(const std::string& text) {
  return text.size() >= 7 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// "" if the wheel records none for that source.
std::string recorded_commit(const PublishedWheel& wheel, const std::string& source) {
  const auto record = wheel.recipe->commits.find(source);
  if (record == wheel.recipe->commits.end()) return "";
  for (const std::string& path : keys_of(wheel.files)) {
    if (!matches_any({record->second.file}, path)) continue;
    for (const std::string& line : split(read_text(wheel.folder / path), "\r\n{,}")) {
      const Strings words = split(line.substr(0, line.find('#')), " \t:=\"'");
      if (words.size() > 1 && words[0] == record->second.name && is_commit_id(lower(words.back())))
        return lower(words.back());
    }
  }
  return "";
}

std::string base_key(const Workspace& workspace, const std::vector<PublishedWheel>& wheels) {
  Json key = {workspace.settings.prebuilt.commit, workspace.settings.backend};
  for (const PublishedWheel& wheel : wheels) {
    key.push_back(wheel.files);
    for (const auto& [source, record] : wheel.recipe->commits)
      key.push_back({source, record.file, record.name});
  }
  for (const auto& [name, source] : workspace.settings.sources)
    key.push_back(
        {name, relative_inside(source.path, workspace.root), source.ref, source.skip_patches});
  return sha256(to_line(key));
}

Strings urls_of_stack(const Recipe& recipe) {
  Strings urls = {recipe.url};
  for (const ReleaseLine& line : recipe.releases) urls.push_back(line.url);
  return urls;
}

// What a name stood for when the workspace first used it. Any other name's meaning is forgotten.
std::string fixed_commit(const Runner& runner, const Workspace& workspace,
                         const std::string& name) {
  const Git git(runner, workspace.root);
  const std::string refs = kNamedBaseRefs + sha256(git.prefix()).substr(0, 12) + "/";
  const std::string ref = refs + sha256(name).substr(0, 12);
  if (std::string fixed = git.resolve(ref); !fixed.empty()) return fixed;
  std::string commit = fetch_commit(runner, workspace.recipe.name, workspace.root, name,
                                    urls_of_stack(workspace.recipe));
  for (const std::string& other : git.lines({"for-each-ref", "--format=%(refname)", refs}))
    git.output({"update-ref", "-d", other});
  git.output({"update-ref", ref, commit});
  if (!commit.starts_with(lower(name)))
    runner.console().note(fmt::format("`prebuilt.commit` is {}, which from now on means {}", name,
                                      short_commit(commit)));
  return commit;
}

// A commit of a source, before its checkout has been asked for it.
struct BaseLead {
  PatchedPin pin;  // With patches only where it is the stack's pin.
  std::string url = {};
  Strings wheels = {};
};

// The same commit each time.
std::string with_carried_patches(const Runner& runner, const Source& source, const PatchedPin& pin,
                                 const std::string& upstream) {
  const Git git(runner, source.path);
  const FileTree before = read_committed_files(git, upstream, patched_paths({pin}));
  const Repatched after = put_patches_on(pin, before, before);
  if (!after.conflicting.empty()) {
    Console::warn(fmt::format("the base of {} lacks patches that do not apply to it: {}",
                              source.name, join(after.conflicting, ", ")),
                  "edits of the files that they change may be refused");
  }
  if (after.files == before) return upstream;
  return git.stand_in(
      tree_with_change(git, upstream, before, after.files), {upstream},
      "Apply the patches that the published wheels have\n\n" + join(after.names, "\n") + "\n",
      git.line({"log", "-1", "--format=%ct", upstream}));
}

class BaseFinder {
 public:
  BaseFinder(const Runner& runner, const Workspace& workspace,
             const std::vector<PublishedWheel>& wheels)
      : runner_(runner),
        workspace_(workspace),
        wheels_(wheels),
        git_(runner, workspace.root),
        own_(find_own_base(runner, workspace, wheels)),
        unrecorded_(workspace.settings.prebuilt.commit.empty() ? wheel_without_commit(wheels)
                                                               : nullptr) {}

  BaseCommits find() {
    const std::vector<Source> sources = sources_of(workspace_);
    std::map<std::string, std::vector<BaseLead>> leads;
    std::map<std::string, CloneStart> starts;
    for (const Source& source : sources) {
      const BaseLead& first = (leads[source.name] = leads_for(source)).at(0);
      starts[source.name] = {first.pin.commit, first.url};
    }
    ensure_checkouts(runner_, workspace_, false, starts);
    for (const Source& source : sources) {
      std::vector<BaseCandidate>& candidates = found_.sources[source.name];
      for (const BaseLead& lead : leads.at(source.name))
        candidates.push_back(candidate_of(source, lead));
      found_.is_sure = found_.is_sure && candidates.size() == 1;
    }
    return found_;
  }

 private:
  bool is_of_own_base(const PublishedWheel& wheel) const {
    const std::string recorded = recorded_commit(wheel, workspace_.recipe.name);
    return !recorded.empty() && own_.starts_with(recorded);
  }

  // Its commit is empty if the stack says nothing of the source there.
  BaseLead pinned_at(const SourceRecipe& source, const std::string& commit) const {
    const FileReader read = reader_of_commit(git_, workspace_.root, commit);
    const Pin pin = live_pin(workspace_, source, read).value_or(Pin());
    if (!pin.commit.empty())
      return {{pin.commit, read_listed_patches(workspace_, source, pin, read), pin.fuzz()},
              pin.url};
    const std::string below =
        relative_inside(workspace_.settings.sources.at(source.name).path, workspace_.root);
    const Strings entry =
        split(git_.query({"--literal-pathspecs", "ls-tree", commit, "--", below}).out, " \t");
    return {{entry.size() > 2 && entry[1] == "commit" ? entry[2] : "", {}}};
  }

  // What one wheel says. A commit other than the pin was built from a checkout, which Bazel does
  // not patch.
  BaseLead lead_of(const PublishedWheel& wheel, const SourceRecipe& source) const {
    const std::string own = recorded_commit(wheel, workspace_.recipe.name);
    const std::string recorded = recorded_commit(wheel, source.name);
    BaseLead lead;
    if (!own.empty())
      lead = pinned_at(source, fetch_commit(runner_, workspace_.recipe.name, workspace_.root, own,
                                            urls_of_stack(workspace_.recipe)));
    if (!lead.pin.commit.starts_with(recorded)) lead.pin = {recorded, {}};
    return lead;
  }

  // The tip of the branch on which the backend's maker keeps that release.
  BaseLead release_branch(const SourceRecipe& source) {
    const StackOrigin origin = stack_origin(workspace_.recipe, workspace_.settings.backend,
                                            dotted(version_numbers(unrecorded_->version)));
    const auto url = origin.line.sources.find(source.name);
    if (url == origin.line.sources.end()) return {};
    const Outcome listed = git_.query({"ls-remote", "--", url->second, "refs/heads/" + origin.ref});
    if (!listed.ok()) {
      found_.is_sure = false;
      Console::warn(fmt::format("cannot reach {}, whose branch {} may be what {} was built from",
                                url->second, origin.ref, unrecorded_->distribution),
                    "run `jaxstack develop` when it can be reached");
    }
    return {{listed.out.substr(0, listed.out.find('\t')), {}}, url->second};
  }

  std::vector<BaseLead> leads_for(const Source& source) {
    const bool is_in_own_repository =
        source.name == workspace_.recipe.name ||
        (!is_free_for_clone(source.path) && Git(runner_, source.path).tracks_folder() &&
         Git(runner_, source.path).index_file() == git_.index_file());
    std::vector<BaseLead> leads;
    const auto add = [&](BaseLead lead, const Strings& wheels) {
      if (lead.pin.commit.empty()) return;
      const auto same = std::find_if(leads.begin(), leads.end(), [&](const BaseLead& known) {
        return known.pin.commit == lead.pin.commit;
      });
      if (same != leads.end()) return append(same->wheels, wheels);
      lead.wheels = wheels;
      if (leads.empty() || unrecorded_ != nullptr) leads.push_back(std::move(lead));
    };
    for (const PublishedWheel& wheel : wheels_) {
      if (is_of_own_base(wheel))
        add(is_in_own_repository ? BaseLead{{own_, {}}}
                                 : lead_of(wheel, workspace_.recipe.source(source.name)),
            {wheel.recipe->name});
    }
    if (is_in_own_repository) {
      add({{own_, {}}}, {});
      return leads;
    }
    const SourceRecipe& recipe = workspace_.recipe.source(source.name);
    if (leads.empty()) add(pinned_at(recipe, own_), {});
    if (unrecorded_ != nullptr) {
      for (const PublishedWheel& wheel : wheels_) {
        if (!is_of_own_base(wheel)) add(lead_of(wheel, recipe), {wheel.recipe->name});
      }
      add(release_branch(recipe), {});
    }
    // A branch would move with the user's commits.
    const std::string& ref = workspace_.settings.sources.at(source.name).ref;
    if (leads.empty() && is_commit_id(ref)) add({{ref, {}}}, {});
    if (!leads.empty()) return leads;
    throw usage_error(
        fmt::format("nothing says which commit of {} the published wheels were built from: {} pins "
                    "none at {}",
                    source.name, workspace_.recipe.name, short_commit(own_)),
        fmt::format("give its id with `jaxstack config --set sources.{}.ref=COMMIT`", source.name));
  }

  BaseCandidate candidate_of(const Source& source, const BaseLead& lead) const {
    const Git git(runner_, source.path);
    if (!git.tracks_folder()) {
      throw usage_error(
          fmt::format(
              "{} is no git checkout, so nothing says how it differs from the published wheels",
              source.path.string()),
          fmt::format("name a checkout with `jaxstack develop --source {}=DIR`", source.name));
    }
    Strings urls = {lead.url};
    if (workspace_.settings.sources.contains(source.name))
      urls.push_back(workspace_.settings.sources.at(source.name).url);
    const std::string upstream =
        fetch_commit(runner_, source.name, source.path, lead.pin.commit, urls);
    const std::string commit = lead.pin.patches.empty()
                                   ? upstream
                                   : with_carried_patches(runner_, source, lead.pin, upstream);
    git.output({"update-ref", kBaseRefs + commit, commit});
    return {upstream, commit, lead.wheels};
  }

  const Runner& runner_;
  const Workspace& workspace_;
  const std::vector<PublishedWheel>& wheels_;
  Git git_;
  std::string own_;
  const PublishedWheel* unrecorded_;  // Null where there is nothing for a proof to choose.
  BaseCommits found_;
};

}  // namespace

std::map<std::string, std::string> BaseCommits::commits() const {
  std::map<std::string, std::string> first;
  for (const auto& [name, candidates] : sources) {
    if (!candidates.empty()) first[name] = candidates[0].commit;
  }
  return first;
}

const PublishedWheel* wheel_without_commit(const std::vector<PublishedWheel>& wheels) {
  for (const PublishedWheel& wheel : wheels) {
    const auto& records = wheel.recipe->commits;
    if (std::all_of(records.begin(), records.end(), [&](const auto& record) {
          return recorded_commit(wheel, record.first).empty();
        }))
      return &wheel;
  }
  return nullptr;
}

std::string find_own_base(const Runner& runner, const Workspace& workspace,
                          const std::vector<PublishedWheel>& wheels) {
  const std::string& stack = workspace.recipe.name;
  if (Git(runner, workspace.root).resolve("HEAD").empty()) {
    throw usage_error(
        workspace.root.string() +
            " has no commit, so nothing says how it differs from the published wheels",
        "commit the sources that they were built from, and set `prebuilt.commit` to that");
  }
  if (const std::string& name = workspace.settings.prebuilt.commit; !name.empty())
    return fixed_commit(runner, workspace, name);
  for (const PublishedWheel& wheel : wheels) {
    if (const std::string recorded = recorded_commit(wheel, stack); !recorded.empty())
      return fetch_commit(runner, stack, workspace.root, recorded, urls_of_stack(workspace.recipe));
  }
  throw usage_error(
      fmt::format("the published wheels do not say which commit of {} they were built from", stack),
      "name it with `jaxstack config --set prebuilt.commit=COMMIT`");
}

BaseCommits find_base_commits(const Runner& runner, const Workspace& workspace,
                              const std::vector<PublishedWheel>& wheels) {
  return BaseFinder(runner, workspace, wheels).find();
}

std::optional<BaseCommits> last_base_commits(const Workspace& workspace) {
  return load_state_as<BaseCommits>(base_commits_file(workspace), kBaseCommitsVersion);
}

std::optional<BaseCommits> kept_base_commits(const Runner& runner, const Workspace& workspace,
                                             const std::vector<PublishedWheel>& wheels) {
  std::optional<Json> stored = load_state(base_commits_file(workspace), kBaseCommitsVersion);
  if (!stored || (*stored)["key"] != base_key(workspace, wheels)) return std::nullopt;
  std::optional<BaseCommits> kept = last_base_commits(workspace);
  std::map<std::string, std::string> commits = kept.value_or(BaseCommits()).commits();
  for (const Source& source : sources_of(workspace)) {
    if (!commits.contains(source.name)) return std::nullopt;
    const Git git(runner, source.path);
    const std::string ref = kBaseRefs + commits[source.name];
    // Until git packs it, the ref is a file, and no process is needed.
    if (!fs::exists(git.index_file().parent_path() / ref) && git.resolve(ref).empty())
      return std::nullopt;
  }
  return kept;
}

void keep_base_commits(const Runner& runner, const Workspace& workspace,
                       const std::vector<PublishedWheel>& wheels, const BaseCommits& commits) {
  Json stored = commits;
  stored["key"] = base_key(workspace, wheels);
  runner.write_file(base_commits_file(workspace), state_text(kBaseCommitsVersion, stored));
}

PublishedBase base_of(const Workspace& workspace, std::vector<PublishedWheel> wheels,
                      const BaseCommits& commits) {
  PublishedBase base = {std::move(wheels), {}};
  for (PublishedWheel& wheel : base.wheels) wheel.records_base = true;
  for (const Source& source : sources_of(workspace)) {
    const BaseCandidate& first = commits.sources.at(source.name).at(0);
    base.sources.push_back({source, first.commit});
    for (PublishedWheel& wheel : base.wheels)
      wheel.records_base = wheel.records_base && contains(first.wheels, wheel.recipe->name);
  }
  return base;
}

}  // namespace jaxstack
