#include "triage/reports.h"

#include "tools/git.h"
#include "util/secrets.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

void add_excerpt(Document& report, const std::string& language, const std::string& text,
                 Audience audience) {
  const std::size_t most = audience == Audience::terminal ? 24
                           : audience == Audience::others ? 80
                                                          : 3000;
  const std::size_t widest = audience == Audience::owner ? 2000 : 240;
  Strings lines = split(audience == Audience::others ? without_constants(text) : text, "\n");
  const std::size_t count = lines.size();
  lines.resize(std::min(count, most));
  for (std::string& line : lines)
    line = line.size() > widest ? line.substr(0, widest) + " ..." : line;
  if (count > most) lines.push_back(fmt::format("... and {} more lines", count - most));
  report.code(language, join(lines, "\n"));
}

std::string outcome_of(const Trial& trial, Audience audience) {
  return verbatim(trial.describe(audience != Audience::others));
}

void add_command(Document& report, const Strings& argv) {
  report.code("sh", Command{argv}.display());
}

void add_modules(Document& report, const std::vector<ModuleComparison>& modules,
                 const std::string& a, const std::string& b, Audience audience) {
  const std::size_t most = audience == Audience::owner ? 200 : 12;
  Document::Table rows = {
      {"Module", "StableHLO", "Optimised HLO", "LLVM IR", "First differs after"}};
  std::vector<const ModuleComparison*> listed;
  listed.reserve(modules.size());
  for (const ModuleComparison& module : modules) listed.push_back(&module);
  // Those that differ earliest come first.
  std::ranges::stable_sort(listed, {}, [](const ModuleComparison* each) {
    return each->diffs.empty() ? Layer::runtime : each->diffs.begin()->first;
  });
  listed.resize(std::min(listed.size(), most));
  for (const ModuleComparison* module : listed) {
    Strings& row = rows.emplace_back(Strings{verbatim(module->name)});
    for (const Layer layer : kDumpedLayers)
      row.push_back(module->a && module->b      ? name_of(module->layers.at(layer))
                    : layer == Layer::stablehlo ? "only in " + (module->a ? a : b)
                                                : "");
    const std::string pass = module->first_pass(a, b);
    row.push_back(!module->differs(Layer::hlo) ? "" : pass.empty() ? "the start" : verbatim(pass));
  }
  report.table(rows);
  if (modules.size() > most)
    report.paragraph(fmt::format("The other {} modules are in the JSON.", modules.size() - most));
  std::size_t diffs = 0;
  for (const ModuleComparison* module : listed) {
    for (const auto& [layer, diff] : module->diffs) {
      // Later layers mostly repeat an earlier one's difference.
      if (!module->differs(layer) ||
          (audience != Audience::owner && (diffs == 3 || layer != module->diffs.begin()->first)))
        continue;
      report.paragraph(
          fmt::format("{} of {}, from {} to {}:", title_of(layer), verbatim(module->name), a, b));
      add_excerpt(report, "diff", diff, audience);
      ++diffs;
    }
  }
}

Strings measure_row(const std::string& title, const Ratio& ratio, double scale) {
  return {title,
          fmt::format("{:.4g}", median(ratio.a) * scale),
          fmt::format("{:.4g}", median(ratio.b) * scale),
          fmt::format("{:.2f}", ratio.value),
          fmt::format("{:.2f} to {:.2f}", ratio.low, ratio.high),
          ratio.is_different ? "differs" : ""};
}

void add_measures(Document& report, const BuildComparison& comparison) {
  static const Variables titles = {{"total", "Whole command (s)"},
                                   {"run", "Running (s)"},
                                   {"compile", "Compiling (s)"},
                                   {"memory", "Peak memory (MB)"}};
  report.heading(
      fmt::format("Medians of {} runs each, in turns", comparison.measures[0].ratio.a.size()));
  Document::Table rows = {{"", "A", "B", "B / A", "95% interval", ""}};
  Document::Series times;
  for (const auto& [key, ratio] : comparison.measures) {
    rows.push_back(measure_row(titles.contains(key) ? titles.at(key) : verbatim(key), ratio,
                               key == "memory" ? 1e-6 : 1));
    if (key == "memory" || !titles.contains(key)) continue;
    times.emplace_back(titles.at(key) + ", A", ratio.a);
    times.emplace_back(titles.at(key) + ", B", ratio.b);
  }
  for (const auto& [pass, ratio] : comparison.passes)
    rows.push_back(measure_row("Pass " + verbatim(pass) + " (ms)", ratio, 1e3));
  report.table(rows);
  report.plot("seconds", times);
}

void add_releases(Document& report, const Triage& triage, Audience audience) {
  const ReleaseHistory& history = triage.history;
  report.heading("Releases");
  if (history.tried.empty()) {
    return report.paragraph(fmt::format("None were searched. With {}, {}.", verbatim(triage.bad),
                                        outcome_of(triage.fault, audience)));
  }
  report.paragraph(
      (history.first_bad.empty()
           ? "No earlier release that was tried is good."
           : fmt::format("Last good: {}. First bad: {}.", history.last_good, history.first_bad)) +
      (history.fixed_in.empty() ? " No later one that was tried is good."
                                : fmt::format(" Good again in {}.", history.fixed_in)));
  if (!history.undecided.empty())
    report.paragraph(
        fmt::format("The releases between them give no verdict, so it may have begun in {}.",
                    join(history.undecided, " or ")));
  for (const auto& [before, after] : history.other_steps)
    report.paragraph(fmt::format("It also got worse, by less, from {} to {}.", before, after));
  Document::Table rows = {
      {"Release", "Verdict", triage.measure.empty() ? "Outcome" : verbatim(triage.measure)}};
  for (const ReleaseOutcome& tried : history.tried) {
    rows.push_back(
        {tried.version,
         tried.judgement == Judgement::skip ? "skipped" : std::string(name_of(tried.judgement)),
         tried.samples.empty() ? outcome_of(tried.trial, audience)
                               : fmt::format("{:.4g}", median(tried.samples))});
  }
  report.table(rows);
}

void add_timings(Document& report, const Triage& triage) {
  Document::Series series;
  for (const ReleaseOutcome& tried : triage.history.tried)
    series.emplace_back(tried.version, triage.measure.empty() && tried.trial.unusable.empty()
                                           ? Samples{tried.trial.seconds}
                                           : tried.samples);
  for (const Cure& cure : triage.cures) {
    if (!cure.samples.empty()) series.emplace_back(cure.xla_flags, cure.samples);
  }
  if (!series.empty())
    report.plot(triage.measure.empty() ? "seconds of one run" : triage.measure, series);
}

void add_cure(Document& report, const Cure& cure) {
  report.paragraph(fmt::format(
      "Cured on {} by {}{}:", verbatim(join(cure.works_on, " and ")), verbatim(cure.what),
      cure.samples.empty() ? "" : fmt::format(", which gives {:.4g}", median(cure.samples))));
  report.code("sh", "XLA_FLAGS=" + shell_quote(cure.xla_flags));
}

void add_meaning_of_cures(Document& report, const Triage& triage) {
  const bool has_pass =
      std::ranges::find(triage.cures, Cure::Kind::pass, &Cure::kind) != triage.cures.end();
  report.paragraph(triage.cures.empty() ? "No pass and no flag cures it."
                   : has_pass ? "A pass whose absence cures a fault need not be its cause. It may "
                                "only expose one further on."
                              : "No pass over the HLO cures it.");
}

void add_layer(Document& report, const Triage& triage) {
  report.heading("Layer");
  report.paragraph(fmt::format(
      "{}: {}.", triage.layer.layer ? verbatim(name_of(*triage.layer.layer)) : "Unknown",
      triage.layer.reason));
}

void add_reproducer(Document& report, const Triage& triage, Audience audience) {
  static const Variables troubles = {{"crash", "crashes"},
                                     {"error", "raises the error"},
                                     {"timeout", "runs out of time"},
                                     {"wrong", "gives other results"},
                                     {"compile", "compiles slowly"},
                                     {"run", "runs slowly"}};
  report.heading("Reproducer");
  if (!triage.faulty)
    return report.paragraph(
        "There is none: no module goes wrong by itself, on one device and with the inputs that "
        "were recorded.");
  const FaultyModule& faulty = *triage.faulty;
  report.paragraph(
      fmt::format("The module {} {} with {}{}.", verbatim(faulty.module.name),
                  troubles.at(faulty.kind), verbatim(triage.bad),
                  faulty.reference.empty() ? "" : ", and not with " + verbatim(faulty.reference)));
  if (faulty.script.empty())
    return report.paragraph("A script that runs only that module does not fail, so none is kept.");
  const fs::path script = audience == Audience::others
                              ? faulty.script.parent_path().filename() / "reproduce.py"
                              : fs::path(relative_inside(faulty.script, fs::current_path()));
  report.paragraph(
      fmt::format("{} has been seen to fail. It has {} of the module's {} operations, and {}.",
                  verbatim(script.string()), faulty.operations, faulty.operations_before,
                  faulty.has_own_data ? "inputs from the program" : "made-up inputs"));
  add_excerpt(report, "mlir", read_text(faulty.script.parent_path() / "module.mlir"), audience);
}

void add_commits(Document& report, const CommitSearch& search) {
  report.heading(fmt::format("The likeliest of {} commits", search.commits));
  Document::Table rows = {{"Commit", "Subject", "Why"}};
  for (const RankedCommit& commit : search.suspects) {
    rows.push_back(
        {fmt::format("{} {}", commit.source, short_commit(commit.id)),
         verbatim(commit.subject.substr(0, 72)),
         verbatim(commit.revert.empty() ? commit.reason : commit.reason + "; " + commit.revert)});
  }
  if (rows.size() > 1) report.table(rows);
  if (search.bisect.empty()) return;
  report.paragraph(
      "None is confirmed. This builds from source, and finds the commit by the exit status:");
  report.code("sh", join(search.bisect, "\n"));
}

}  // namespace

std::string without_constants(const std::string& text) {
  Strings lines = split(text, "\n");
  for (std::string& line : lines) {
    for (const char* start : {"dense<[", "dense<\"", "dense_resource<", " constant({",
                              " constant [", " constant <", "backend_config", " c\""}) {
      if (const std::size_t at = line.find(start); at != std::string::npos) {
        const std::size_t type = line.rfind(" : tensor<");
        line = line.substr(0, at) + start + "..." +
               (type != std::string::npos && type > at ? line.substr(type) : "");
      }
    }
  }
  return join(lines, "\n");
}

Document comparison_report(const BuildComparison& comparison, const Strings& argv,
                           Audience audience) {
  Document report;
  if (audience != Audience::terminal) add_command(report, argv);
  report.table({{"", "Build", "Outcome"},
                {"A", verbatim(comparison.name_a), outcome_of(comparison.a, audience)},
                {"B", verbatim(comparison.name_b), outcome_of(comparison.b, audience)}});
  report.heading("Modules");
  if (comparison.modules.empty())
    report.paragraph("None was seen to be compiled.");
  else
    add_modules(report, comparison.modules, "A", "B", audience);
  if (!comparison.measures.empty()) add_measures(report, comparison);
  report.heading("Result");
  report.paragraph(!comparison.unsteady.empty()
                       ? fmt::format("The command is flaky: it has both passed and failed with {}.",
                                     verbatim(comparison.unsteady[0]))
                   : comparison.is_different() ? "A and B differ."
                                               : "No difference was found.");
  return report;
}

Document triage_answer(const Triage& triage, Triage::Answer answer) {
  using enum Triage::Answer;
  Document report;
  if ((answer == cure && triage.cures.size() == 1) || (answer == cures && triage.cures.empty()))
    report.heading("Cures");
  if (answer == releases) add_releases(report, triage, Audience::terminal);
  if (answer == cure) add_cure(report, triage.cures.back());
  if (answer == cures) add_meaning_of_cures(report, triage);
  if (answer == layer) add_layer(report, triage);
  if (answer == reproducer) add_reproducer(report, triage, Audience::terminal);
  if (answer == commits && triage.commits) add_commits(report, *triage.commits);
  return report;
}

Document triage_report(const Triage& triage, Audience audience) {
  Document report;
  add_command(report, triage.argv);
  if (!triage.flaky.empty()) {
    report.paragraph(
        fmt::format("The command is flaky: its verdict changes from run to run with {}.",
                    verbatim(triage.flaky)));
    return report;
  }
  add_releases(report, triage, audience);
  add_timings(report, triage);
  add_layer(report, triage);
  if (!triage.modules.empty())
    add_modules(report, triage.modules, "the good build", "the bad one", audience);
  report.heading("Cures");
  for (const Cure& cure : triage.cures) add_cure(report, cure);
  add_meaning_of_cures(report, triage);
  add_reproducer(report, triage, audience);
  if (triage.commits) add_commits(report, *triage.commits);
  return report;
}

void write_reports(const fs::path& folder, const std::string& title,
                   const std::function<Document(Audience)>& report, Audience of_markdown) {
  write_file(folder / "report.html", report(Audience::owner).as_page(title));
  const std::string home = home_folder().value_or("/").string();
  write_file(folder / "report.md", replace_all(report(of_markdown).as_markdown(),
                                               home.size() > 1 ? home + "/" : "~/", "~/"));
}

}  // namespace jaxstack
