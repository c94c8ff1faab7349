// Most of a compile goes into headers, and a precompiled one saves that. But it can change what a
// source means: its headers are read in another order, and Clang instantiates their templates
// before it has seen the source. So a header is used only after three checks.
//
//   1. The proof. Some text of the source, the specimen, must compile through the header to the
//      code that the plain command made of it. That is Bazel's own object at first.
//   2. The preprocessor must give the present text the same statements and macros with the header
//      as without. This covers what the specimen does not use.
//   3. If the header has instantiated templates, the present text must declare nothing that they
//      could have used. Otherwise it gets a header that leaves them to the end, as GCC's do.
//
// The last two hold for as long as only the bodies of functions change. They take a moment, and
// come first. The proof takes a whole compile, so it runs beside the real one, whose result is
// dropped if it fails.
//
// A source's own header replaces its preamble, so that unguarded includes are read once. Any other
// header of the same flags serves too if the source includes all of it. That is how a first edit
// gets one: each source leaves a header of what it shares with its neighbours.

#include "hot/quick_compile.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "bazel/source_watch.h"
#include "graft/same_code.h"
#include "hot/precompiled_header.h"
#include "hot/source_outline.h"
#include "hot/steps.h"
#include "util/hash.h"
#include "util/interrupt.h"
#include "util/parallel.h"
#include "util/scratch.h"

namespace jaxstack {
namespace {

constexpr int kSpecimenVersion = 1;

Strings sorted_without_repeats(Strings files) {
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  return files;
}

bool is_own_header(const PrecompiledHeader& header, const CompileJob& job,
                   const Preamble& preamble) {
  return header.source == job.source && header.directives == preamble.directives;
}

// The files of `own` that many neighbours read too: as many bytes, times neighbours, as can be had.
std::set<std::string> common_files(const CompileJob& job, const Strings& own,
                                   const std::vector<fs::path>& neighbours) {
  std::map<std::string, std::uintmax_t> sizes;
  std::error_code absent;
  for (const std::string& file : own)
    sizes[file] = fs::file_size(job.execution_root / file, absent);
  const auto overlap = [](const Strings& left, const Strings& right) {
    Strings both;
    std::set_intersection(left.begin(), left.end(), right.begin(), right.end(),
                          std::back_inserter(both));
    return both;
  };
  const auto bytes = [&](const Strings& files) {
    std::uintmax_t sum = 0;
    for (const std::string& file : files) sum += sizes.at(file);
    return sum;
  };
  std::multimap<std::uintmax_t, Strings, std::greater<>> nearest;
  for (const fs::path& file : neighbours) {
    Strings both =
        overlap(own, fs::exists(file) ? read_dependencies(file, file.parent_path()) : Strings());
    nearest.emplace(bytes(both), std::move(both));
  }
  Strings common = own;
  Strings best;
  // What a header saves grows faster than its size, since the large ones come last.
  double best_gain = 0;
  double count = 0;
  for (const auto& neighbour : nearest) {
    common = overlap(common, neighbour.second);
    const double gain = ++count * std::pow(static_cast<double>(bytes(common)), 4);
    if (gain > best_gain) std::tie(best_gain, best) = std::tie(gain, common);
  }
  return {best.begin(), best.end()};
}

}  // namespace

bool may_be_spurious(std::string_view messages, bool is_altered) {
  static const Strings anyhow = {"*No such file*", "*file not found*", "*command failed*",
                                 "*Killed*",       "*No space left*",  "*unable to execute*"};
  // These come of a name or a type that the source has wrong, however it is compiled.
  static const Strings sure = {
      "*undeclared identifier*", "*was not declared*",     "*no member named*",
      "*unknown type name*",     "*does not name a type*", " expected *",
      "*cannot initialize*",     "*cannot convert*",       "*invalid conversion*",
      "*no viable conversion*",  "*too * arguments*",      "*no matching member function*"};
  for (const std::string& line : split(messages, "\n")) {
    const std::size_t start = line.find("error: ");
    if (start == std::string::npos) continue;
    const std::string what = line.substr(start + 6);
    return matches_any(anyhow, what) || contains(line, "internal compiler") ||
           (is_altered && !matches_any(sure, what));
  }
  return true;
}

QuickCompiler::QuickCompiler(const Runner& runner, const CompileJob& job, const fs::path& headers,
                             const fs::path& specimens)
    : runner_(runner), job_(job), store_(runner, headers), folder_(specimens / job.key()) {
  const std::optional<Json> kept = load_state(folder_ / "specimen.json", kSpecimenVersion);
  if (!kept) return;
  Specimen found = {"", kept->value("files", Strings()), kept->value("signature", ""),
                    kept->value("object", "")};
  const std::optional<std::string> text = read_file_if_present(folder_ / (found.object + ".text"));
  if (!text || found.signature != job.signature_of(found.files)) return;
  found.text = *text;
  specimen_ = std::move(found);
}

bool QuickCompiler::has_includes_of(const std::string& text) const {
  return specimen_ && Preamble::of(specimen_->text).directives == Preamble::of(text).directives;
}

void QuickCompiler::keep_specimen(const std::string& text, const fs::path& object, Strings files) {
  // Only the first `-include` can be precompiled.
  if (job_.is_assembly() || find_option(job_.action.arguments, {"-include*", "-imacros*"})) return;
  std::erase(files, job_.source);
  const std::string content = read_file(object);
  // Work in the background may be reading the last one.
  const std::string name = sha256(text + content).substr(0, 16);
  for (const fs::path& earlier : glob_paths(escape_pattern(folder_) + "/object-*"))
    fs::remove(earlier);
  specimen_ = {text, files, job_.signature_of(files), "object-" + name};
  write_file(folder_ / specimen_->object, content);
  write_file(folder_ / (specimen_->object + ".text"), text);
  save_state(
      folder_ / "specimen.json", kSpecimenVersion,
      {{"files", files}, {"signature", specimen_->signature}, {"object", specimen_->object}});
}

// A copy of the text stands in for the source, which may be another text by now.
Outcome QuickCompiler::run(const PrecompiledHeader* header, const std::string& text,
                           const fs::path& folder, Strings options) const {
  const Preamble preamble = Preamble::of(text);
  const bool is_own = header != nullptr && is_own_header(*header, job_, preamble);
  const fs::path copy = folder / fs::path(job_.source).filename();
  write_file(copy, fmt::format("#line 1 {}\n{}", to_line(job_.source),
                               is_own ? preamble.rest : without_bom(text)));
  options.push_back(copy);
  return runner_.query(job_.from_elsewhere(folder).command(options));
}

fs::path QuickCompiler::verdict_file(const PrecompiledHeader& header,
                                     const std::string& question) const {
  return header.folder /
         ("verdict-" + sha256(job_.key() + specimen_.value().signature + question).substr(0, 24));
}

QuickCompiler::Fit QuickCompiler::fit_of(const PrecompiledHeader& header, const std::string& text,
                                         const fs::path& folder) const {
  auto with = std::async(std::launch::async, [&]() -> std::optional<std::uint64_t> {
    const Outcome outcome =
        run(&header, text, folder / "with", {"-E", "-dD", "-w", "-include", header.text_file()});
    if (!outcome.ok()) return std::nullopt;
    return Preprocessed::read(outcome.out, job_.source).digest;
  });
  // The source's own place decides what its includes find, so it is read there if it can be.
  const bool is_on_disk = read_file_if_present(job_.execution_root / job_.source) == text;
  const Outcome without = is_on_disk ? runner_.query(job_.command({"-E", "-dD", "-w", job_.source}))
                                     : run(nullptr, text, folder, {"-E", "-dD", "-w"});
  if (!without.ok()) return Fit::none;
  const Preprocessed plain = Preprocessed::read(without.out, job_.source);
  const bool needs_lazy = plain.is_clang && may_change_templates(plain.own, plain.headers);
  if (with.get() != plain.digest) return Fit::none;
  return needs_lazy ? Fit::only_lazy : Fit::any;
}

bool QuickCompiler::fits(const PrecompiledHeader& header, const std::string& text,
                         const fs::path& folder) const {
  const fs::path file = verdict_file(header, outline_of(text));
  if (const std::optional<std::string> verdict = read_file_if_present(file))
    return verdict == "yes";
  const Fit fit = fit_of(header, text, folder);
  const bool does = fit == Fit::any || (fit == Fit::only_lazy && !header.is_eager);
  write_file(file, does ? "yes" : "no");
  return does;
}

bool QuickCompiler::is_proved(const PrecompiledHeader& header, const fs::path& folder) const {
  const fs::path file = verdict_file(header, "proof");
  if (const std::optional<std::string> verdict = read_file_if_present(file))
    return verdict == "yes";
  const ObjectFile plain(folder_ / specimen_.value().object);
  Strings options = header.options();
  append(options, {"-o", folder / "specimen.o", "-c"});
  const Outcome outcome = run(&header, specimen_.value().text, folder, options);
  const bool is = outcome.ok() && have_same_code(plain, ObjectFile(folder / "specimen.o"));
  if (outcome.ok() || !may_be_spurious(outcome.err, false)) write_file(file, is ? "yes" : "no");
  return is;
}

std::optional<Compiled> QuickCompiler::compile_through(const PrecompiledHeader& header,
                                                       const std::string& text,
                                                       const fs::path& object,
                                                       const Strings& options) const {
  const fs::path folder = object.parent_path();
  auto is_right =
      std::async(std::launch::async, [&] { return is_proved(header, folder / "proof"); });
  Strings all = header.options();
  append(all, options);
  append(all, {"-MD", "-MF", folder / "object.d", "-o", object, "-c"});
  const Outcome outcome = run(&header, text, folder / "copy", all);
  Compiled compiled = {outcome.ok(), trim(outcome.out + outcome.err), header.files};
  if (!is_right.get() || (!outcome.ok() && may_be_spurious(compiled.messages, true)))
    return std::nullopt;
  if (outcome.ok()) append(compiled.files, read_dependencies(folder / "object.d", folder));
  std::erase_if(compiled.files,
                [&](const std::string& file) { return file.starts_with(header.folder.string()); });
  compiled.files.push_back(job_.source);
  compiled.files = sorted_without_repeats(std::move(compiled.files));
  fs::last_write_time(header.folder, fs::file_time_type::clock::now());
  return compiled;
}

std::string QuickCompiler::key_of(const std::string& text, const Strings& options,
                                  const Strings& files) const {
  return sha256(text) + to_line(options) + job_.signature_of(files);
}

void QuickCompiler::compile_ahead(const Runner& runner, const fs::path& headers,
                                  const fs::path& specimens, const Strings& files) {
  std::vector<Json> requests;
  for (const std::string& file : files) {
    const std::optional<Json> last = load_state(
        specimens / "last" / sha256(fs::weakly_canonical(file).string()), kSpecimenVersion);
    if (last && !lacks_secret(*last)) requests.push_back(*last);
  }
  in_parallel(
      requests.size(), std::thread::hardware_concurrency(), [&](std::size_t i, std::size_t) {
        const CompileJob job = requests[i].at("job");
        const Strings options = requests[i].at("options");
        QuickCompiler compiler(runner, job, headers, specimens);
        const fs::path folder = compiler.folder_ / "ahead";
        fs::remove_all(folder);
        fs::create_directories(folder);
        const FileLock lock(compiler.folder_ / "lock", runner.console());
        const std::int64_t started = change_time(File::create(folder / "clock", 0644).info());
        wait_for_next_tick();
        const std::string text = read_file(job.execution_root / job.source);
        const Compiled made = compiler.compile_now(text, folder / "object.o", started, options);
        const std::string key = compiler.key_of(text, options, made.files);
        if (made.is_ok && !job.was_written_since(made.files, started))
          save_state(folder / "made.json", kSpecimenVersion,
                     {{"key", key}, {"files", made.files}, {"messages", made.messages}});
      });
}

Compiled QuickCompiler::compile(const fs::path& object, std::int64_t started,
                                const Strings& options) {
  const fs::path source = fs::weakly_canonical(job_.execution_root / job_.source);
  save_state(folder_.parent_path() / "last" / sha256(source.string()), kSpecimenVersion,
             {{"job", job_}, {"options", options}});
  fs::create_directories(folder_);
  const FileLock lock(folder_ / "lock", Console(Verbosity::quiet));
  const std::string text = read_file(source);
  const Json made =
      load_state(folder_ / "ahead/made.json", kSpecimenVersion).value_or(Json::object());
  const Strings files = made.value("files", Strings());
  if (made.value("key", "") != key_of(text, options, files))
    return compile_now(text, object, started, options);
  fs::copy_file(folder_ / "ahead/object.o", object, fs::copy_options::overwrite_existing);
  return {true, made.at("messages"), files};
}

std::optional<PrecompiledHeader> QuickCompiler::choose_header(const std::string& text,
                                                              const fs::path& folder) const {
  if (!specimen_ || contains(text, "__TIMESTAMP__")) return std::nullopt;
  const std::string outline = outline_of(text);
  const Preamble preamble = Preamble::of(text);
  std::vector<PrecompiledHeader> headers = store_.usable(job_, specimen_->files);
  const std::size_t needed = specimen_->files.size();
  std::erase_if(headers, [&](const PrecompiledHeader& header) {
    // A header of a small part saves less than its proof costs.
    return (!is_own_header(header, job_, preamble) && 2 * header.files.size() < needed) ||
           read_file_if_present(verdict_file(header, "proof")) == "no" ||
           read_file_if_present(verdict_file(header, outline)) == "no";
  });
  const auto worth = [&](const PrecompiledHeader& header) {
    return std::pair(is_own_header(header, job_, preamble), header.files.size());
  };
  std::sort(headers.begin(), headers.end(),
            [&](const auto& left, const auto& right) { return worth(left) > worth(right); });
  // Each try takes time, so only the best of either kind has one.
  for (const bool is_eager : {true, false}) {
    const auto best = std::find_if(headers.begin(), headers.end(),
                                   [&](const auto& header) { return header.is_eager == is_eager; });
    if (best != headers.end() && fits(*best, text, folder)) return *best;
  }
  return std::nullopt;
}

Compiled QuickCompiler::compile_now(const std::string& text, const fs::path& object,
                                    std::int64_t started, const Strings& options) {
  try {
    if (const auto header = choose_header(text, object.parent_path() / "fit")) {
      if (std::optional<Compiled> compiled = compile_through(*header, text, object, options))
        return *compiled;
    }
  } catch (const std::exception&) {
    // Work in the background may remove a header at any time.
    throw_if_interrupted();
  }
  const fs::path dependencies = object.parent_path() / "object.d";
  Strings all = options;
  append(all, {"-MD", "-MF", dependencies, "-c", job_.source, "-o", object});
  const Outcome outcome = runner_.query(job_.command(all));
  Compiled compiled = {outcome.ok(), trim(outcome.out + outcome.err), {job_.source}};
  // Plain assembly has no dependency file.
  if (!outcome.ok() || !fs::exists(dependencies)) return compiled;
  compiled.files = read_dependencies(dependencies, object.parent_path());
  if ((!specimen_ || outline_of(specimen_->text) != outline_of(text)) &&
      !job_.was_written_since(compiled.files, started))
    keep_specimen(text, object, compiled.files);
  return compiled;
}

fs::path QuickCompiler::prepared_file() const {
  return folder_ / (specimen_.value().object + ".prepared");
}

bool QuickCompiler::is_prepared() const {
  if (!specimen_) return true;
  const std::optional<std::string> header = read_file_if_present(prepared_file());
  return header && (header->empty() || fs::exists(*header));
}

void QuickCompiler::prepare(const std::vector<fs::path>& neighbours, std::uint64_t most_bytes) {
  if (is_prepared()) return;
  const std::string& text = specimen_.value().text;
  const Preamble preamble = Preamble::of(text);
  const ScratchFolder work(folder_);
  const Preprocessed plain =
      Preprocessed::read(run(nullptr, text, work.path(), {"-E", "-dD", "-w"}).out, job_.source);
  std::optional<PrecompiledHeader> own;
  for (const bool is_eager : {true, false}) {
    if (own || preamble.text.empty() ||
        (is_eager && (!plain.is_clang || may_change_templates(plain.own, plain.headers))))
      continue;
    own = store_.make(job_, preamble.text,
                      {{}, job_.source, preamble.directives, is_eager, plain.is_clang});
    if (own && (!fits(*own, text, work.path()) || !is_proved(*own, work.path()))) own.reset();
  }
  if (own) prepare_shared(*own, neighbours);
  store_.limit(most_bytes);
  write_file(prepared_file(), own ? own->folder.string() : "");
}

void QuickCompiler::prepare_shared(const PrecompiledHeader& own,
                                   const std::vector<fs::path>& neighbours) const {
  const std::set<std::string> common = common_files(job_, own.files, neighbours);
  // Another one that has nine tenths of it will do.
  for (const PrecompiledHeader& other : store_.usable(job_, {common.begin(), common.end()})) {
    if (other.source.empty() && 10 * other.files.size() >= 9 * common.size()) return;
  }
  if (2 * common.size() < own.files.size()) return;
  const ScratchFolder work(folder_);
  const std::string text = includes_within(
      run(nullptr, specimen_.value().text, work.path(), {"-E", "-dI", "-w"}).out, common);
  if (!text.empty()) store_.make(job_, text, {.is_eager = own.is_eager, .is_clang = own.is_clang});
}

}  // namespace jaxstack
