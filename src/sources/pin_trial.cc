#include "sources/pin_trial.h"

#include "sources/checkout_files.h"
#include "sources/patches.h"
#include "sources/pin.h"
#include "sources/pin_url.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

class PinFetcher {
 public:
  PinFetcher(const Runner& runner, const Workspace& workspace, const SourceRecipe& source,
             const Pin& pin, PinTrial& trial)
      : runner_(runner),
        workspace_(workspace),
        source_(source),
        pin_(pin),
        trial_(trial),
        file_(relative_inside(pin.file, workspace.root)) {}

  // Those of the paths that the pin has; nothing, with a reason in the trial, if it cannot be had.
  std::optional<FileTree> read(const Strings& paths) const {
    if (!pin_.fetch.urls.empty()) return read_archive(paths);
    if (!pin_.url.empty() && !pin_.commit.empty()) return read_repository(paths);
    trial_.untried = file_ + " names no plain URL";
    return std::nullopt;
  }

 private:
  // Only a server's own "no" is the pin's fault. Any other failure may be this machine's.
  void note_failed_fetch(bool is_refused, const std::string& said) const {
    if (!is_refused) {
      trial_.untried = said;
      return;
    }
    trial_.obstacles.push_back(
        {"fetch", "it cannot be fetched: " + said,
         fmt::format("correct the URL or the commit in {}; a commit must have been pushed",
                     file_)});
  }

  // From a --distdir, where Bazel looks first, or else from the first URL that has it.
  std::optional<fs::path> get_archive() const {
    std::optional<fs::path> other;
    for (const fs::path& folder : distribution_folders(workspace_)) {
      for (const std::string& url : pin_.fetch.urls) {
        const fs::path file = folder / url.substr(url.rfind('/') + 1);
        if (!fs::is_regular_file(file)) continue;
        if (sha256_of(File::open(file)) == pin_.fetch.sha256) return file;
        other = file;
      }
    }
    // The same name means the same commit, so a download would be no different.
    if (other && !pin_.commit.empty() && contains(other->filename().string(), pin_.commit))
      return other;
    const fs::path file = scratch_.path() / "archive";
    bool is_refused = true;
    std::string said;
    for (const std::string& url : pin_.fetch.urls) {
      runner_.console().note("Downloading " + url);
      const Outcome outcome = runner_.query(
          {{"curl", "--fail", "--silent", "--show-error", "--location", "--globoff",
            "--netrc-optional", "--connect-timeout", "20", "--output", file, "--url", url}});
      throw_if_interrupted();
      if (outcome.ok()) return file;
      said = fmt::format("{}: {}", url, trim(outcome.err));
      is_refused = is_refused && matches_any({"*error: 404*", "*(37)*"}, outcome.err);
    }
    note_failed_fetch(is_refused, said);
    return std::nullopt;
  }

  std::optional<FileTree> read_archive(const Strings& paths) const {
    const std::optional<fs::path> archive = get_archive();
    if (!archive) return std::nullopt;
    const PinFetch& fetch = pin_.fetch;
    if (const std::string found = sha256_of(File::open(*archive));
        !fetch.sha256.empty() && found != fetch.sha256) {
      trial_.obstacles.push_back(
          {"checksum",
           fmt::format("its archive has the SHA-256 {}, but {} gives {}", found, file_,
                       fetch.sha256),
           fmt::format("if the pin was moved by hand, run `jaxstack pin {} {}`", source_.name,
                       pin_.commit.empty() ? "REF" : pin_.commit)});
    }
    const Outcome listing = runner_.query({{"tar", "--quoting-style=literal", "-tf", *archive}});
    const Strings members = split(listing.out, "\n");
    if (!listing.ok() || members.empty()) {
      trial_.untried = "its patches, since tar cannot read its archive";
      return std::nullopt;
    }
    const std::string dot = members[0].starts_with("./") ? "./" : "";
    std::string top = dot + fetch.strip_prefix.value_or(split(members[0], "/").at(0));
    if (!top.empty() && !top.ends_with('/')) top += '/';
    if (std::none_of(members.begin(), members.end(),
                     [&](const std::string& member) { return member.starts_with(top); })) {
      trial_.obstacles.push_back(
          {"prefix", fmt::format("its archive has no folder {}, but {}", top, members[0]),
           "correct `strip_prefix` in " + file_});
      return std::nullopt;
    }
    const fs::path folder = scratch_.path() / "files";
    fs::create_directories(folder / top);
    Strings unpack = {"tar", "-xf", *archive, "-C", folder, "--no-wildcards", "--"};
    const std::size_t bare = unpack.size();
    for (const std::string& path : paths) {
      if (contains(members, top + path) && !contains(unpack, top + path))
        unpack.push_back(top + path);
    }
    if (unpack.size() > bare) runner_.query_or_throw({unpack}, "cannot unpack the pin's archive");
    return read_patched_files(folder / top, paths);
  }

  std::optional<FileTree> read_repository(const Strings& paths) const {
    const Git git(runner_, scratch_.path());
    git.output({"init", "--quiet", "--bare"});
    git.output({"remote", "add", "origin", pin_.url});
    const Outcome outcome = git.query({"fetch", "--quiet", "--depth=1", "--filter=blob:none",
                                       "--no-tags", "origin", "--", pin_.commit});
    if (outcome.ok()) return read_committed_files(git, git.resolve("FETCH_HEAD"), paths);
    throw_if_interrupted();
    // No server gives out a commit by a part of its id, though Bazel then fetches everything.
    const bool is_short =
        pin_.commit.size() < 40 && matches_any({"*", "!*[!0-9a-f]*"}, pin_.commit);
    note_failed_fetch(!is_short && matches_any({"*not our ref*", "*find remote ref*"}, outcome.err),
                      trim(outcome.err));
    return std::nullopt;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  const SourceRecipe& source_;
  const Pin& pin_;
  PinTrial& trial_;
  std::string file_;
  ScratchFolder scratch_;
};

// Bazel finds a patch by its label, and so only in a package.
void check_patch_packages(const Workspace& workspace, const Pin& pin, PinTrial& trial) {
  for (const std::string& label : pin.patch_labels) {
    if (!label.starts_with("//") || !contains(label, ":")) continue;
    const fs::path folder = workspace.bazel_workspace() / label.substr(2, label.find(':') - 2);
    if (fs::exists(folder / "BUILD") || fs::exists(folder / "BUILD.bazel")) continue;
    trial.obstacles.push_back(
        {"patch", label + " is in no package",
         "add an empty " + relative_inside(folder / "BUILD.bazel", workspace.root)});
  }
}

// A checkout may have a patch in its history, or do without it. Bazel applies each all the same.
void try_patches(const std::vector<ListedPatch>& patches, const Pin& pin, FileTree tree,
                 const std::string& list, PinTrial& trial) {
  for (const ListedPatch& listed : patches) {
    Application result = apply_patch(listed.patch, tree, pin.fuzz());
    if (result.tree) {
      tree = std::move(*result.tree);
    } else if (revert_patch(listed.patch, tree, pin.fuzz()).tree) {
      trial.obstacles.push_back({"patch", "the pinned commit already has " + listed.name,
                                 "take it off the list in " + list});
    } else {
      trial.obstacles.push_back(
          {"patch",
           fmt::format("{} does not apply to the pinned commit ({})", listed.name, result.conflict),
           "rework it, or take it off the list in " + list});
    }
  }
}

}  // namespace

PinTrial try_pin(const Runner& runner, const Workspace& workspace, const SourceRecipe& source) {
  const std::optional<Pin> pin = live_pin(workspace, source);
  if (!pin) return {};
  if (!pin->unreadable_patches.empty()) return {{}, pin->unreadable_patches};
  PinTrial trial;
  const std::string list = relative_inside(pin->patch_list, workspace.root);
  Json key = {pin->commit, pin->url, read_file(pin->file), read_file(pin->patch_list)};
  std::vector<ListedPatch> patches;
  Strings paths;
  for (std::size_t i = 0; i < pin->patches.size(); ++i) {
    const fs::path& file = pin->patches[i];
    if (!fs::is_regular_file(file) &&
        matches_any({"@*", "!@//*", "!@@//*"}, pin->patch_labels[i])) {
      trial.untried = pin->patch_labels[i] + " is in another repository";
      continue;
    }
    if (!fs::is_regular_file(file)) {
      trial.obstacles.push_back({"patch", relative_inside(file, workspace.root) + " does not exist",
                                 "add that file, or take it off the list in " + list});
      continue;
    }
    const std::string text = read_file(file);
    key.push_back(sha256(text));
    try {
      patches.push_back({file.filename(), Patch::parse(text, file, pin->patch_strip)});
      append(paths, patches.back().patch.paths());
    } catch (const Error& error) {
      // Bazel may understand more than we do.
      trial.untried = error.what();
    }
  }
  if (!trial.untried.empty()) return trial;
  const auto attempt = [&] {
    trial.untried = "a dry run downloads nothing";
    runner.perform("fetch the pin of " + source.name + ", and try its patches", [&] {
      trial.untried.clear();
      std::optional<FileTree> tree = PinFetcher(runner, workspace, source, *pin, trial).read(paths);
      if (!tree) return;
      check_patch_packages(workspace, *pin, trial);
      try_patches(patches, *pin, std::move(*tree), list, trial);
    });
    return trial.obstacles.empty() && trial.untried.empty();
  };
  const fs::path note = workspace.state() / "tried-pins" / source.name;
  const std::string digest = sha256(to_line(key));
  if (read_file_if_present(note) == digest || !attempt()) return trial;
  if (fs::is_directory(workspace.state())) runner.write_file(note, digest);
  return trial;
}

}  // namespace jaxstack
