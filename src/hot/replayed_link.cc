#include "hot/replayed_link.h"

#include "binary/object_file.h"
#include "hot/link_options.h"
#include "hot/link_probe.h"
#include "hot/replay.h"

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

}  // namespace jaxstack
