#include "loop/status.h"

#include <future>

#include "bazel/build_reads.h"
#include "bazel/build_spec.h"
#include "install/requirements.h"
#include "prebuilt/base_commits.h"
#include "prebuilt/entries.h"
#include "sources/workspace_sources.h"

namespace jaxstack {
namespace {

Strings changed_settings(const Workspace& workspace, const Python& python, const WheelRecipe& wheel,
                         const Provenance& provenance) {
  if (provenance.is_published() != workspace.settings.prebuilt.is_on()) return {"prebuilt.wheels"};
  if (provenance.is_published()) {
    Strings labels =
        changed_labels(provenance.configuration, prebuilt_configuration(workspace, python));
    if (labels.empty() &&
        last_base_commits(workspace).value_or(BaseCommits()).commits() != provenance.published_base)
      labels.emplace_back("the base commit");
    return labels;
  }
  // What a flag chose is what the user wants installed for now.
  Variant variant = variant_of(workspace.settings);
  if (provenance.variant.profile_from_flag &&
      workspace.settings.profiles.contains(provenance.variant.profile)) {
    variant.profile = provenance.variant.profile;
  }
  if (provenance.variant.debug_paths_from_flag)
    variant.debug_paths = provenance.variant.debug_paths;
  Facts facts(workspace, python);
  return changed_labels(provenance.configuration,
                        Planner(workspace, facts, variant).choose(wheel).configuration);
}

// What has changed of a wheel's reads; nothing if they are no longer known.
using ChangedReads = std::optional<std::vector<BuildReads::Change>>;

// By their id, which wheels that were built together share.
std::map<std::string, ChangedReads> find_changed_reads(const Workspace& workspace,
                                                       const std::vector<WheelStatus>& wheels) {
  const Variables shell = shell_variables(workspace);
  std::map<std::string, ChangedReads> found;
  for (const WheelStatus& status : wheels) {
    const std::string id = status.receipt ? status.receipt->provenance.reads : "";
    if (id.empty() || status.state != State::current || found.contains(id)) continue;
    const std::optional<BuildReads> reads = BuildReads::load(workspace, status.wheel->name, id);
    found[id] = reads ? ChangedReads(reads->changes(&shell)) : std::nullopt;
  }
  return found;
}

// Leaves out what the status says already.
void add_changed_reads(const Runner& runner, const Workspace& workspace,
                       const ChangedReads& changes, WheelStatus& status) {
  if (!changes) return append(status.reasons, {"the list of what its build has read is gone"});
  if (changes->empty()) return;
  const SourceCoverage coverage(runner, sources_of(workspace));
  Strings files;
  Strings added;
  for (const auto& [kind, name, is_edit] : *changes) {
    const std::string base = fs::path(name).filename();
    if (kind == BuildReads::Kind::variable) {
      status.reasons.push_back("the variable " + name + " changed");
    } else if (kind == BuildReads::Kind::folder) {
      if (!coverage.is_declared_idle(name)) added.push_back(name);
    } else if (!contains(status.reasons, base + " changed") &&
               !contains(status.reasons, "~/" + base + " changed")) {
      files.push_back(name);
    }
  }
  append(files, coverage.uncovered(added));
  for (std::string& file : files)
    file = relative_inside(file, fs::weakly_canonical(workspace.root));
  if (!files.empty()) status.reasons.push_back("an input changed: " + summarize(files, 5));
}

// Wheels are mostly built together, so each comparison is made once.
class SourceComparer {
 public:
  SourceComparer(const Runner& runner, const std::vector<Source>& sources, SourceStates present)
      : runner_(runner), sources_(sources), present_(std::move(present)) {}

  std::map<std::string, Strings> changes_since(const SourceStates& built) {
    for (const auto& [states, changes] : known_) {
      if (states == built) return changes;
    }
    std::map<std::string, Strings> changes;
    for (const SourceState& before : built) {
      for (std::size_t i = 0; i < sources_.size(); ++i) {
        // A source at another path shows up as a changed setting.
        if (sources_[i].name != before.name || (i > 0 && sources_[i].path != before.path)) continue;
        Strings files = changed_files(runner_, sources_[i], before, present_[i]);
        if (!files.empty()) changes[before.name] = std::move(files);
      }
    }
    return known_.emplace_back(built, changes).second;
  }

 private:
  const Runner& runner_;
  const std::vector<Source>& sources_;
  SourceStates present_;
  std::vector<std::pair<SourceStates, std::map<std::string, Strings>>> known_;
};

}  // namespace

std::vector<WheelStatus> read_status(const Runner& runner, const Workspace& workspace,
                                     const ProgramStarts& starts, SourceStates* states) {
  auto present =
      std::async(std::launch::async, [&] { return read_sources(runner, workspace); }).share();
  const Environment environment(runner, workspace);
  const std::optional<Python> python = environment.find();
  const Receipts receipts(workspace);

  const auto published = workspace.settings.prebuilt.is_on()
                             ? std::optional(PublishedEntries::of(workspace))
                             : std::nullopt;
  std::vector<WheelStatus> all;
  std::map<std::string, Strings> intact;
  for (const WheelRecipe& wheel : workspace.recipe.wheels) {
    std::optional<Receipt> receipt = receipts.load(wheel.name);
    if (published ? !published->has(wheel) : !receipt && !wheel.is_default) continue;
    const Installed installed =
        inspect(receipts, wheel, receipt, python ? python->site_packages : "").installed;
    if (receipt && installed.state() == State::current)
      intact[wheel.name] = keys_of(receipt->files);
    if (receipt && receipt->files.empty()) receipt.reset();
    all.push_back(
        {&wheel, installed.state(), split(installed.describe(), "\n"), {}, std::move(receipt)});
  }
  auto changed_reads =
      std::async(std::launch::async, [&] { return find_changed_reads(workspace, all); });
  const std::map<std::string, std::string> shadowed =
      python ? find_shadowed(*python, intact, starts) : std::map<std::string, std::string>();
  const std::map<std::string, ChangedReads> reads = changed_reads.get();
  if (states != nullptr) *states = present.get();
  if (!python) return all;

  const std::vector<Source> sources = sources_of(workspace);
  const std::string earlier_place = environment.earlier_place();
  SourceComparer comparer(runner, sources, present.get());
  for (WheelStatus& status : all) {
    if (status.state != State::current || !status.receipt) continue;
    const Provenance& provenance = status.receipt->provenance;
    status.changed = comparer.changes_since(provenance.sources);
    for (const auto& [source, files] : status.changed) {
      status.reasons.push_back(fmt::format("source {} changed: {}", source, summarize(files, 5)));
    }
    for (const std::string& name :
         changed_settings(workspace, *python, *status.wheel, provenance)) {
      status.reasons.push_back(name + " changed");
    }
    if (!provenance.reads.empty())
      add_changed_reads(runner, workspace, reads.at(provenance.reads), status);
    if (!provenance.settled)
      status.reasons.emplace_back("a source changed while it was being built");
    if (!earlier_place.empty())
      status.reasons.push_back("the environment's scripts still run the one at " + earlier_place);
    if (!status.reasons.empty()) status.state = State::stale;
    if (const auto other = shadowed.find(status.wheel->name); other != shadowed.end()) {
      status.state = State::shadowed;
      status.reasons.insert(status.reasons.begin(), other->second);
    }
  }
  return all;
}

std::string EditableStatus::describe() const {
  return fmt::format("{} finds {}, not {}", start.describe_import(module),
                     imported.empty() ? "nothing" : imported, checkout.string());
}

std::optional<EditableStatus> read_editable_status(const Runner& runner, const Workspace& workspace,
                                                   const ProgramStarts& starts) {
  EditableStatus status = {workspace.recipe.editable.module, editable_checkout(workspace), "",
                           State::missing};
  if (status.checkout.empty()) return std::nullopt;
  const std::optional<Python> python = Environment(runner, workspace).find();
  if (!python) return status;
  auto located = locate_modules(*python, {status.module}, starts);
  status.state = State::current;
  for (std::size_t i = 0; i < starts.size() && status.state == State::current; ++i) {
    const std::string& found = status.imported = located[i][status.module];
    status.start = starts[i];
    std::error_code ignored;
    if (fs::equivalent(fs::path(found).parent_path(), status.checkout / status.module, ignored))
      continue;
    status.state = found.empty()                                       ? State::missing
                   : found.starts_with(python->site_packages.string()) ? State::replaced
                                                                       : State::shadowed;
  }
  return status;
}

}  // namespace jaxstack
