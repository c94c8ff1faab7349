#include "fork/workflows.h"

#include "util/embedded.h"
#include "util/shell.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

// JSON's strings are YAML's too, but Actions would still evaluate an expression in one.
std::string workflow_text(const std::string& text) {
  if (!contains(text, "${{")) return to_line(text);
  throw usage_error(fmt::format("`{}` would be an expression in a workflow", text),
                    "choose a name without `${{`");
}

std::string branch_pattern(const std::string& branch) {
  return replace_all(replace_all(branch, "+", "\\+"), "!", "\\!");
}

void warn_of_what_will_not_run(const Fork& fork, const WorkflowRequest& request) {
  const ForkOptions& options = fork.options();
  const Strings head =
      split(fork.git().query({"ls-remote", "--symref", options.remote, "HEAD"}).out, " \t\n");
  if (head.size() > 1 && head[0] == "ref:" && head[1] != "refs/heads/" + options.trunk) {
    Console::warn(
        fmt::format("GitHub takes schedules and `pull_request_target` only from the default "
                    "branch, which is {}, so the sync and the label will do nothing",
                    head[1].substr(std::string_view("refs/heads/").size())),
        "run " + shell_join({"gh", "repo", "edit", "--default-branch", options.trunk}));
  }
  if (request.wheel.empty()) {
    Console::warn(
        "pull requests from other forks see no variables, so their test needs a jaxstack "
        "on the runner",
        "or pass --wheel URL to write the address into the workflows");
  }
}

}  // namespace

std::vector<fs::path> write_workflows(const Fork& fork, const WorkflowRequest& request) {
  const ForkOptions& options = fork.options();
  for (const std::string& branch : {options.trunk, options.mirror, fork.upstream_branch()})
    fork.check_branch_name(branch);
  // A runner has no remote but the fork's, and without a URL asks GitHub for the parent.
  const std::optional<RepositoryName> upstream = fork.hosted_name(fork.upstream_source(false));
  const Variables values = {
      {"@TRUNK@", options.trunk},
      {"@TRUNK_PATTERN@", branch_pattern(options.trunk)},
      {"@MIRROR@", options.mirror},
      {"@UPSTREAM@",
       upstream ? fmt::format("https://{}/{}", upstream->host, upstream->slug()) : ""},
      {"@UPSTREAM_BRANCH@", fork.upstream_branch()},
      {"@PREFIX@", request.title_prefix}};
  // A pull request from another fork sees no variables, so what was given stands in the file.
  const auto otherwise = [](const std::string& variable, const std::string& text) {
    workflow_text(text);
    return text.empty() ? fmt::format("${{{{ vars.{} }}}}", variable)
                        : to_line(fmt::format("${{{{ vars.{} || '{}' }}}}", variable,
                                              replace_all(text, "'", "''")));
  };
  Variables filled = {{"@WHEEL@", otherwise("JAXSTACK_WHEEL", request.wheel)},
                      {"@RUNNER@", otherwise("GPU_RUNNER", request.runner)},
                      {"@BACKEND@", otherwise("JAXSTACK_BACKEND", request.backend)}};
  for (const auto& [mark, text] : values) filled[mark] = workflow_text(text);
  const fs::path folder =
      fs::path(fork.git().line({"rev-parse", "--show-toplevel"})) / ".github/workflows";
  std::map<fs::path, std::string> files;
  for (const auto& [name, content] : embedded_folder("templates/workflows")) {
    std::string& text = files[folder / name];
    for (const std::string& line :
         split(replace_all(std::string(content), "\n", "\n\x01"), "\x01")) {
      const auto mark = std::find_if(filled.begin(), filled.end(), [&](const auto& value) {
        return contains(line, value.first);
      });
      text += mark == filled.end() ? line : replace_all(line, mark->first, mark->second);
    }
    if (!request.replace &&
        replace_all(read_file_if_present(folder / name).value_or(text), "\r\n", "\n") != text) {
      throw Error(
          fmt::format("{} has other content, so nothing was written", (folder / name).string()),
          "commit it, and pass --force to replace it");
    }
  }
  std::vector<fs::path> paths;
  for (const auto& [path, text] : files) {
    if (!fork.runner().skips("write " + path.string()) && read_file_if_present(path) != text)
      write_user_file(path, text);
    paths.push_back(path);
  }
  warn_of_what_will_not_run(fork, request);
  return paths;
}

}  // namespace jaxstack
