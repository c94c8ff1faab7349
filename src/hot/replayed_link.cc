#include "hot/replayed_link.h"

#include <set>

#include "binary/object_file.h"
#include "hot/link_job.h"
#include "hot/steps.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Thousands of paths are too many for a command line.
bool run_with_response_file(const Runner& runner, const LinkJob& job, ActionCommand action,
                            const fs::path& file) {
  write_file(file, response_file({action.arguments.begin() + 1, action.arguments.end()}));
  action.arguments = {action.arguments[0], "@" + file.string()};
  const Outcome outcome = runner.query(replayed(action, job.outputs.execution_root));
  if (runner.console().verbose() && !outcome.err.empty()) Console::relay(trim(outcome.err));
  return outcome.ok();
}

// Runs these arguments in place of the link's own, with its outputs going into the folder.
bool run_link(const Runner& runner, const LinkJob& job, Strings arguments, const fs::path& folder) {
  for (std::string& argument : arguments) {
    if (argument == job.step.output) argument = folder / job.name();
    for (const std::string& output : job.step.other_outputs) {
      if (argument.ends_with(output))
        argument = replace_all(argument, output, (folder / fs::path(output).filename()).string());
    }
  }
  return run_with_response_file(runner, job, {std::move(arguments), job.action.env},
                                folder / "arguments");
}

void substitute(Strings& arguments, const std::map<std::string, std::string>& paths) {
  for (std::string& argument : arguments) {
    if (const auto found = paths.find(argument); found != paths.end()) argument = found->second;
  }
}

void require_inputs_unchanged(const LinkJob& job) {
  for (const Strings& paths :
       {job.step.objects, keys_of(job.step.archives), job.step.other_inputs}) {
    for (const std::string& path : paths) {
      if (!job.replaced.contains(path)) job.outputs.require_unchanged(path);
    }
  }
}

void compare_dynamic_symbols(const Runner& runner, const LinkJob& job, const fs::path& library) {
  const std::map<std::string, DynamicSymbol> before = read_dynamic_symbols(ElfFile(job.library()));
  std::map<std::string, DynamicSymbol> after = read_dynamic_symbols(ElfFile(library));
  for (const auto& [name, symbol] : before) {
    const auto now = after.find(name);
    if (now != after.end() && now->second.is_defined() == symbol.is_defined()) {
      after.erase(now);
    } else if (job.step.has_dependents && symbol.is_defined() && symbol.is_strong()) {
      throw NeedsBazel(refused::kExportGone, job.name(), describe_symbol(name));
    }
  }
  require_provided(runner, job, after);
}

// Initialisers are what no linker drops. The result is never loaded.
std::string probe_source(const Questions& questions) {
  std::string text = ".section .note.GNU-stack,\"\",%progbits\n";
  for (const auto& [name, question] : questions) {
    if (name.find_first_of("\"\\\n@") != std::string::npos)
      throw CannotGraft(refused::kOddName, describe_symbol(name));
    const char* lines = ".section .init_array,\"aw\"\n.quad \"{0}\"\n";
    if (question == Question::weak_reference) text += fmt::format(".weak \"{}\"\n", name);
    if (question >= Question::definition) lines = ".data\n.globl \"{0}\"\n\"{0}\": .quad 0\n";
    if (question == Question::thread_local_reference)
      lines =
          ".text\n1: movq \"{0}\"@gottpoff(%rip), %rax\n.section .init_array,\"aw\"\n.quad 1b\n";
    text += fmt::format(fmt::runtime(lines), name);
  }
  return text;
}

// The probe's library, which is kept for the same questions; empty if the link fails.
fs::path link_probe_library(const Runner& runner, const LinkJob& job, const Questions& questions,
                            Strings options) {
  const std::string source = probe_source(questions);
  const fs::path folder = job.folder / fmt::format("probes-{}", job.outputs.finished);
  fs::path kept = folder / sha256(source + join(options, " ")).substr(0, 16);
  if (std::error_code absent; fs::file_size(kept, absent) > 0 && !absent) return kept;
  for (const fs::path& earlier : glob_paths(escape_pattern(job.folder) + "/probes-*")) {
    if (earlier != folder) fs::remove_all(earlier);
  }
  write_file(folder / "probe.s", source);
  std::set<std::string> left_out(job.step.objects.begin(), job.step.objects.end());
  for (const auto& archive : job.step.archives) left_out.insert(archive.first);
  Strings arguments;
  bool has_probe = false;
  for (const std::string& argument : job.action.arguments) {
    if (left_out.contains(argument)) {
      if (!std::exchange(has_probe, true)) arguments.push_back(folder / "probe.s");
    } else if (!argument.ends_with("-start-lib") && !argument.ends_with("-end-lib")) {
      arguments.push_back(argument);
    }
  }
  // These two refuse a version script that names what is not there.
  const ElfFile library(job.library());
  if (contains(library.comment(), "LLD") || contains(library.comment(), "mold"))
    options.emplace_back("-Wl,--undefined-version");
  append(arguments, options);
  if (!run_link(runner, job, arguments, folder)) return {};
  fs::rename(folder / job.name(), kept);
  return kept;
}

}  // namespace

void refuse_unreplayable(const LinkJob& job) {
  if (const auto option = LinkOptions(job.action.arguments).unreplayable())
    throw NeedsBazel(refused::kUnreplayableOption, job.name(), *option);
  if (!contains(job.action.arguments, job.step.output))
    throw NeedsBazel(refused::kOddCommand, job.name());
  for (const auto& entry : job.replaced) {
    if (std::count(job.step.objects.begin(), job.step.objects.end(), entry.first) != 1)
      throw NeedsBazel(refused::kObjectNotNamed, job.name(),
                       fs::path(entry.first).filename().string());
  }
}

fs::path replay_link(const Runner& runner, const LinkJob& job) {
  const fs::path folder = job.folder / "link";
  fs::remove_all(folder);
  fs::create_directories(folder);
  require_inputs_unchanged(job);
  std::map<std::string, std::string> paths;
  for (const auto& [path, object] : job.replaced) paths[path] = object.file;
  for (auto [archive, action] : job.archives) {
    const fs::path own =
        folder / fmt::format("{}-{}", paths.size(), fs::path(archive).filename().string());
    paths[archive] = own;
    if (!contains(action.arguments, archive)) throw NeedsBazel(refused::kOddCommand, archive);
    substitute(action.arguments, paths);
    if (!run_with_response_file(runner, job, action, folder / "arguments"))
      throw NeedsBazel(refused::kArchiveFails, fs::path(archive).filename().string());
  }
  Strings arguments = job.action.arguments;
  substitute(arguments, paths);
  if (job.has_lines) std::erase(arguments, "-Wl,-S");
  // Bazel words the errors.
  if (!run_link(runner, job, arguments, folder)) throw NeedsBazel(refused::kLinkFails, job.name());
  require_inputs_unchanged(job);
  job.outputs.require_unchanged(job.step.output);
  compare_dynamic_symbols(runner, job, folder / job.name());
  return folder / job.name();
}

std::map<std::string, DynamicSymbol> probe_link(const Runner& runner, const LinkJob& job,
                                                const Questions& questions) {
  if (questions.empty()) return {};
  const fs::path path = link_probe_library(runner, job, questions, {});
  if (path.empty()) throw CannotGraft(refused::kProbeFails);
  const ElfFile probe(path);
  const Strings needed = ElfFile(job.library()).dynamic_strings(DT_NEEDED);
  for (const std::string& library : probe.dynamic_strings(DT_NEEDED)) {
    // Every process has the loader, which a first thread-local variable calls.
    if (!contains(needed, library) && !library.starts_with("ld-linux"))
      throw CannotGraft(refused::kNeedsLibrary, library);
  }
  std::map<std::string, DynamicSymbol> symbols = read_dynamic_symbols(probe);
  std::erase_if(symbols, [&](const auto& entry) { return !questions.contains(entry.first); });
  return symbols;
}

void require_provided(const Runner& runner, const LinkJob& job,
                      const std::map<std::string, DynamicSymbol>& imports) {
  Questions doubtful;
  for (const auto& [name, symbol] : imports) {
    // Only a definition gives a version, and Python has its own ready for any extension.
    if (!symbol.is_defined() && symbol.is_strong() && symbol.version.name.empty() &&
        !name.starts_with("Py") && !name.starts_with("_Py")) {
      doubtful[name] = ELF64_ST_TYPE(symbol.entry.st_info) == STT_TLS
                           ? Question::thread_local_reference
                           : Question::reference;
    }
  }
  if (doubtful.empty() || !link_probe_library(runner, job, doubtful, {"-Wl,-z,defs"}).empty())
    return;
  if (doubtful.size() > 1) throw NeedsBazel(refused::kLeavesUndefined);
  throw NeedsBazel(refused::kUndefined, describe_symbol(doubtful.begin()->first));
}

}  // namespace jaxstack
