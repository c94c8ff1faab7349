#include "hot/compiler.h"

#include "hot/preamble.h"
#include "hot/precompiled_header.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

constexpr int kObjectVersion = 1;

bool blames_header(std::string_view messages) {
  return contains(messages, "precompiled") || contains(messages, "PCH") ||
         contains(messages, "invalid-pch") || contains(messages, "AST file");
}

}  // namespace

bool may_be_spurious(std::string_view messages) {
  static const Strings doubtful = {"*asm*",       "*constraint*",          "*inlining failed*",
                                   "*immediate*", "*after instantiation*", "*[[]-Werror*",
                                   "*#error*",    "*optimi[sz]*",          "*No such file*",
                                   "*not found*", "*attribute*error*",     "*command failed*",
                                   "*Killed*"};
  bool has_error = false;
  for (const std::string& line : split(messages, "\n")) {
    const std::size_t start = line.find("error: ");
    if (start == std::string::npos) continue;
    if (matches_any(doubtful, line.substr(start + 6)) || contains(line, "internal compiler"))
      return true;
    has_error = true;
  }
  return !has_error || blames_header(messages);
}

HotCompiler::HotCompiler(const Context& context, const CompileJob& job, const CompileStep& step,
                         BuildOutputs outputs, MessageRoots roots)
    : context_(context),
      job_(job),
      step_(step),
      outputs_(std::move(outputs)),
      roots_(std::move(roots)),
      folder_(context.objects / job.key()) {}

// All that it read must be as it was, or an edit that is known.
void HotCompiler::check_bazels_inputs() {
  if (step_.dependency_file.empty()) throw NeedsBazel(name() + " has no dependency file");
  outputs_.require_unchanged(step_.dependency_file);
  known_ = read_dependencies(job_.execution_root / step_.dependency_file, folder_);
  Strings files = known_;
  if (contains(job_.action.arguments[0], "/")) files.push_back(job_.action.arguments[0]);
  for (const std::string& file : files) {
    struct stat info {};
    if (stat((job_.execution_root / file).c_str(), &info) != 0)
      throw NeedsBazel(file + " is not where Bazel's last build had it");
    if (change_time(info) > context_.started) throw SavedMeanwhile();
    if (outputs_.is_newer(info) &&
        !context_.sources.accounts_for(fs::canonical(job_.execution_root / file)))
      throw NeedsBazel(file + " has changed outside the sources");
  }
}

Strings HotCompiler::system_folders() const {
  const std::string listed =
      context_.runner
          .query(job_.command(
              {"-E", "-v", "-x", job_.source.ends_with(".c") ? "c" : "c++", "/dev/null"}))
          .err;
  Strings folders;
  for (const std::string& line : split(listed, "\n")) {
    // Other such lines are the commands that the driver runs.
    if (std::error_code no; line.starts_with(" /") && fs::is_directory(line.substr(1), no))
      folders.push_back(line.substr(1) + "/");
  }
  return folders;
}

// Bazel refuses a header that no dependency of the rule declares, and only it knows which do.
void HotCompiler::check_new_includes(const Strings& files) const {
  Strings added;
  std::set_difference(files.begin(), files.end(), known_.begin(), known_.end(),
                      std::back_inserter(added));
  if (added.empty()) return;
  const Strings folders = system_folders();
  // A precompiled header may have another spelling of a path.
  std::set<fs::path> real;
  for (const std::string& file : known_)
    real.insert(fs::weakly_canonical(job_.execution_root / file));
  for (const std::string& file : added) {
    const auto holds_it = [&](const std::string& folder) { return file.starts_with(folder); };
    if (std::none_of(folders.begin(), folders.end(), holds_it) &&
        !real.contains(fs::weakly_canonical(job_.execution_root / file)))
      throw NeedsBazel(
          fmt::format("{} now includes {}", name(), fs::path(file).filename().string()));
  }
}

// Also finds a new include in a fraction of the time that the compile would take.
std::optional<std::string> HotCompiler::preprocess() const {
  Strings options = preprocess_options(job_);
  append(options, {"-MD", "-MF", folder_ / "object.d"});
  const Outcome outcome = context_.runner.query(job_.command(options));
  if (!outcome.ok()) return std::nullopt;
  check_new_includes(read_dependencies(folder_ / "object.d", folder_));
  return digest_of_preprocessed(outcome.out);
}

HotObject HotCompiler::compile() {
  check_bazels_inputs();
  const fs::path object = folder_ / fs::path(step_.object).filename();
  const fs::path record_file = folder_ / "object.json";
  const auto signature = [&](const Strings& files) {
    return fmt::format("{} {} {}", outputs_.finished, job_.signature_of(files),
                       file_signature(object));
  };
  if (const std::optional<Json> kept = load_state(record_file, kObjectVersion);
      kept && kept->value("signature", "") == signature(kept->value("files", Strings())))
    return {object, kept->value("digest", "")};
  fs::remove_all(folder_);
  fs::create_directories(folder_);

  std::optional<PrecompiledHeader> header(std::in_place, context_.runner, context_.headers, job_);
  std::optional<Strings> with_header = header->options();
  if (!with_header && !header->is_being_made() && !header->is_settled()) {
    if (const std::optional<std::string> digest = preprocess()) header->check(*digest);
    with_header = header->options();
    if (!with_header) {
      header.reset();
      context_.ask_for_header(job_);
    }
  }
  Strings options = with_header.value_or(Strings());
  append(options, {"-MD", "-MF", folder_ / "object.d", "-c", job_.source, "-o", object});
  const Outcome outcome = context_.runner.query(job_.command(options));
  const std::string messages = trim(outcome.out + outcome.err);
  if (job_.was_written_since(known_, context_.started)) throw SavedMeanwhile();
  if (!outcome.ok() && may_be_spurious(messages)) {
    if (header && with_header && blames_header(messages)) header->give_up();
    throw NeedsBazel(name() + " does not compile, and the cause may be the hot path's own");
  }
  if (!messages.empty() && (!outcome.ok() || !context_.runner.console().quiet()))
    Console::relay(with_real_locations(messages, roots_));
  if (!outcome.ok()) {
    throw MistakeInSource(fmt::format("compiling {} failed; nothing was installed", name()),
                          "mend what the compiler reports above, then run the command again");
  }

  Strings files = read_dependencies(folder_ / "object.d", context_.headers);
  if (header && with_header) append(files, header->files());
  std::sort(files.begin(), files.end());
  files.erase(std::unique(files.begin(), files.end()), files.end());
  check_new_includes(files);
  const std::string digest = crc64_of(File::open(object));
  const Json record = {{"signature", signature(files)}, {"files", files}, {"digest", digest}};
  if (job_.was_written_since(files, context_.started)) throw SavedMeanwhile();
  save_state(record_file, kObjectVersion, record);
  return {object, digest};
}

}  // namespace jaxstack
