#include "triage/triage.h"

#include "util/timings.h"
#include "wheel/version.h"

namespace jaxstack {
namespace {

// Without --good, the search goes back as far as wheels for Python 3.12 do.
constexpr const char* kOldestRelease = "0.4.18";

bool is_earlier(const std::string& left, const std::string& right) {
  const std::optional<Version> version = Version::parse(left);
  return left != right && version && version->satisfies("<=" + right);
}

Strings operations_in(const fs::path& module) {
  Strings operations;
  for (const std::string& word : split(read_text(module), " \n\"(")) {
    const std::string name = word.substr(word.find('.') + 1);
    if (matches_any({"stablehlo.*", "chlo.*", "!*.constant", "!*.return"}, word) &&
        !contains(operations, name))
      operations.push_back(name);
  }
  return operations;
}

class Investigation {
 public:
  Investigation(TrialRunner& trials, const TriageRequest& request, const ShowAnswer& show)
      : trials_(trials),
        request_(request),
        show_(show),
        verdicts_(trials, request.criterion),
        good_(request.good),
        bad_(request.bad) {
    const Criterion::Kind kind = request.criterion.kind;
    result_.argv = trials.settings().argv;
    result_.measure = kind == Criterion::Kind::time ? "seconds" : trials.settings().metric;
  }

  Triage run() {
    Timings timings("cures");
    try {
      check_ends();
      if (!bad_.release.empty() &&
          (!good_ || (!good_->release.empty() && good_->flags == bad_.flags)))
        search_releases();
      result_.good = good_ ? good_->name() : "";
      result_.bad = bad_.name();
      show_(result_, Triage::Answer::releases);
      options_ = XlaOptions::of(trials_, bad_);
      if (good_) options_of_good_ = XlaOptions::of(trials_, *good_);
      search_cures();
      check_ends_again();
      result_.runs_to_cures = trials_.count();
      result_.seconds_to_cures = timings.finish().at("cures");
      show_(result_, Triage::Answer::cures);
      look_inside();
      search_history_of_sources();
    } catch (const Flaky& flaky) {
      result_ = {result_.argv,        result_.measure, "",
                 request_.bad.name(), result_.fault,   flaky.subject};
    }
    result_.runs = trials_.count();
    return result_;
  }

 private:
  Subject release(const std::string& version) const {
    JaxRelease wanted = request_.like;
    wanted.version = version;
    return {Build::release(wanted), version, request_.bad.flags};
  }

  void check_ends() {
    if (good_ && !good_->release.empty() && !bad_.release.empty() &&
        is_earlier(bad_.release, good_->release))
      throw usage_error("the good release is later than the bad one",
                        "leave out --good; the release that mends the fault is found too");
    if (good_) {
      trials_.ready(*good_);
      const Trial& trial = verdicts_.witness(*good_);
      if (!trial.passed()) {
        throw Error(
            fmt::format("the good end is not good: with {}, {}", good_->name(), trial.describe()),
            "name another, or leave out --good; its output is in " + trial.log().string());
      }
      if (!verdicts_.is_numeric()) trials_.limit_time(60 + 30 * trial.seconds);
    }
    verdicts_.learn_bad_end(bad_);
    result_.fault = verdicts_.witness(bad_);
    if (request_.is_bad_installed) use_release_of_bad_end();
    if (good_ && !verdicts_.is_better(*good_, bad_)) {
      throw Error(
          fmt::format("the bad end is not clearly worse: {:.3g} with {}, and {:.3g} with {}",
                      fmt::join(verdicts_.samples(bad_, 1), " "), bad_.name(),
                      fmt::join(verdicts_.samples(*good_, 1), " "), good_->name()),
          "measure more work in each run, or see `jaxstack compare` for small differences");
    }
    reported_bad_ = bad_;
  }

  // Other releases can be compared only with a release, in an environment like theirs.
  void use_release_of_bad_end() {
    const std::string version = release_named(result_.fault.jax_version);
    if (version.empty()) return;
    const Subject published = release(version);
    const Trial& trial = verdicts_.witness(published);
    const bool is_alike = verdicts_.is_numeric() ? !verdicts_.samples(published, 2).empty() &&
                                                       !verdicts_.is_better(published, bad_)
                                                 : verdicts_.judge(published) == Judgement::bad;
    if (is_alike) {
      bad_ = published;
      return;
    }
    Console::warn(fmt::format("no releases are searched, since the fault does not show with the "
                              "published {} alone: {}",
                              published.name(), trial.describe()),
                  "if the command needs other packages or a plugin, name them with --with, "
                  "--requirements or --backend");
  }

  void search_releases() {
    const std::string good = good_ ? good_->release : "";
    const std::string bad = bad_.release;
    const std::string oldest = good_                             ? good
                               : is_earlier(bad, kOldestRelease) ? bad
                                                                 : kOldestRelease;
    Strings versions =
        JaxReleases(trials_.runner()).versions(oldest, matches_any({"*dev*", "*rc*"}, good + bad));
    for (const std::string& end : {good, bad}) {
      if (!end.empty() && !contains(versions, end)) versions.push_back(end);
    }
    std::ranges::stable_sort(versions, is_earlier);
    ReleaseSearch search(verdicts_, versions,
                         [&](const std::string& version) { return release(version); });
    search.find_first_bad(good, bad);
    result_.history = search.history();
    if (!result_.history.first_bad.empty()) {
      good_ = release(result_.history.last_good);
      bad_ = release(result_.history.first_bad);
    }
    draw_line_without_good();
    search.find_fix(bad);
    result_.history = search.history();
  }

  // Without a good number, a good one is below half of the bad.
  void draw_line_without_good() {
    if (good_ || !verdicts_.is_numeric()) return;
    const double level = median(verdicts_.samples(bad_, 2));
    verdicts_.draw_line(level - 0.75 * std::abs(level), level);
  }

  const Trial& recorded(const Subject& subject, const XlaOptions& options) {
    return trials_.run(options.dumping(subject), 0, Recording::calls);
  }

  // They are looked for where the fault began, and the user needs one for the release at hand.
  void search_cures() {
    draw_line_without_good();
    const Subject reported = reported_bad_.value_or(bad_);
    const auto keep = [&](Cure cure) {
      const Subject there = reported.with(cure.xla_flags);
      if (contains(cure.works_on, reported.name())) {
        if (!verdicts_.confirm(there, Judgement::good, 3)) return verdicts_.check_steady(reported);
      } else if (verdicts_.judge(there) == Judgement::good) {
        cure.works_on.push_back(reported.name());
      }
      result_.cures.push_back(cure);
      show_(result_, Triage::Answer::cure);
    };
    CureSearch{verdicts_, bad_, recorded(bad_, options_), options_, options_of_good_, keep}.run();
    const bool is_served = std::ranges::any_of(
        result_.cures, [&](const Cure& cure) { return contains(cure.works_on, reported.name()); });
    if (is_served || reported.name() == bad_.name()) return;
    const XlaOptions options = XlaOptions::of(trials_, reported);
    CureSearch{verdicts_, reported, recorded(reported, options), options, options_of_good_, keep}
        .run();
  }

  // Each trial that changed nothing has shown the fault once more. After only a few, a flaky
  // command may still have passed for a steady one.
  void check_ends_again() {
    constexpr std::size_t kEnoughRuns = 32;
    if (verdicts_.is_numeric()) return;
    if (recorded(bad_, options_).passed()) verdicts_.check_steady(bad_);
    for (int runs = 3; runs <= 8 && trials_.count() < kEnoughRuns; ++runs) {
      if (!verdicts_.confirm(bad_, Judgement::bad, runs)) throw Flaky{bad_.name()};
      if (good_ && !verdicts_.confirm(*good_, Judgement::good, runs)) throw Flaky{good_->name()};
    }
  }

  std::vector<Cure> cures_of_bad() const {
    std::vector<Cure> cures = result_.cures;
    std::erase_if(cures, [&](const Cure& cure) { return !contains(cure.works_on, bad_.name()); });
    return cures;
  }

  std::vector<ModuleComparison> beside(const Trial& other, const Trial& bad) const {
    const std::optional<FaultyModule>& faulty = result_.faulty;
    if (faulty && faulty->twin && faulty->twin->folder.parent_path().parent_path() == other.folder)
      return {compare_module(*faulty->twin, faulty->module)};
    std::vector<ModuleComparison> modules = compare_modules(other, bad);
    if (faulty)
      std::erase_if(modules, [&](const ModuleComparison& each) {
        return !each.b || each.b->folder != faulty->module.folder;
      });
    return modules;
  }

  void look_inside() {
    const Trial& bad = recorded(bad_, options_);
    const Trial* good = good_ ? &recorded(*good_, options_of_good_) : nullptr;
    const std::vector<Cure> cures = cures_of_bad();
    std::vector<Subject> references;
    if (good_) references.push_back(*good_);
    for (const Cure& cure : cures) references.push_back(bad_.with(cure.xla_flags));
    references.erase(references.begin() + std::min<std::ptrdiff_t>(2, std::ssize(references)),
                     references.end());
    // Recording waits for each call, which may hide a race.
    if (verdicts_.shows(bad, Judgement::bad)) {
      trials_.runner().console().note("Looking for the module at fault, and shrinking it");
      result_.faulty = isolate({verdicts_, bad_, bad, good, references, request_.shrink_seconds});
    }
    LayerEvidence evidence = {bad, cures, result_.faulty, std::nullopt};
    if (good != nullptr) evidence.beside_good = result_.modules = beside(*good, bad);
    if (const auto flag = std::ranges::find(cures, Cure::Kind::flag, &Cure::kind);
        flag != cures.end())
      evidence.beside_flag = beside(
          trials_.run(options_.dumping(bad_.with(flag->xla_flags)), 0, Recording::dumps), bad);
    result_.layer = find_layer(evidence);
    show_(result_, Triage::Answer::layer);
    show_(result_, Triage::Answer::reproducer);
  }

  void search_history_of_sources() {
    if (!request_.clones || !good_ || result_.history.first_bad.empty()) return;
    const std::string& platform = result_.fault.platform;
    Clues clues = {.layer = result_.layer.layer, .is_gpu = !platform.empty() && platform != "cpu"};
    for (const Cure& cure : cures_of_bad()) {
      if (cure.kind == Cure::Kind::flag) append(clues.curing_flags, cure.names);
      if (cure.kind == Cure::Kind::pass && clues.layer == Layer::hlo)
        append(clues.passes, cure.names);
    }
    for (const std::string& flag : options_.restoring(options_of_good_, platform))
      clues.changed_defaults.push_back(flag_name(flag));
    if (result_.faulty && !result_.faulty->script.empty())
      clues.operations = operations_in(result_.faulty->script.parent_path() / "module.mlir");
    JaxRelease release = request_.like;
    release.version = bad_.release;
    try {
      result_.commits = search_commits(verdicts_, *good_, bad_, release, *request_.clones, clues);
      show_(result_, Triage::Answer::commits);
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) throw;
      Console::warn(fmt::format("the commits cannot be ranked: {}", error.what()), error.hint());
    }
  }

  TrialRunner& trials_;
  const TriageRequest& request_;
  const ShowAnswer& show_;
  Verdicts verdicts_;
  std::optional<Subject> good_;
  Subject bad_;
  std::optional<Subject> reported_bad_;
  XlaOptions options_, options_of_good_;
  Triage result_;
};

}  // namespace

Triage triage(TrialRunner& trials, const TriageRequest& request, const ShowAnswer& show) {
  return Investigation(trials, request, show).run();
}

}  // namespace jaxstack
