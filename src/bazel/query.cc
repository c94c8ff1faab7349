#include "bazel/query.h"

#include <set>

#include "bazel/repositories.h"
#include "tools/bazelisk.h"
#include "tools/git.h"
#include "util/secrets.h"

namespace jaxstack {
namespace {

std::string rc_word(const std::string& word) {
  return " \"" + replace_all(replace_all(word, "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string query_set(const Strings& patterns) {
  return "set(\"" + join(patterns, "\" \"") + "\")";
}

Strings labels_of_query(const Runner& runner, BazelCommand query, const std::string& expression) {
  append(query.options, {"--keep_going", "--output=label", "--noshow_progress"});
  query.targets = {expression};
  const Outcome outcome = query_bazel(runner, query);
  // 3 says that some package could not be loaded.
  if (outcome.status == 3) Console::relay(trim(outcome.err));
  if (outcome.ok() || outcome.status == 3) return split(outcome.out, "\n");
  throw Error("Bazel cannot look for the tests:\n" + trim(outcome.err), "name a test by its label");
}

// As XLA and JAX tag their tests, and as their own scripts filter them.
std::string tags_that_rule_out(const std::string& backend) {
  const char* own = backend == "cuda"   ? "rocm-only"
                    : backend == "rocm" ? "cuda-only|no_rocm"
                                        : "gpu|cuda-only|rocm-only|requires-gpu[^,]*|jax_test_gpu";
  return fmt::format("manual|oneapi-only|requires-tpu[^,]*|jax_test_tpu|{}", own);
}

// Loading every package of XLA takes long, so only those whose BUILD files name a rule are asked.
Strings packages_that_name(const Runner& runner, const RepositoryPath& file, const Strings& names) {
  const std::string package = file.package();
  Strings arguments = {"grep", "-l", "-z", "--fixed-strings",
                       Git(runner, file.root).tracks_folder() ? "--untracked" : "--no-index"};
  for (const std::string& name : names) {
    const bool is_default = name == fs::path(package).filename();
    for (const char* quote : {"\"", "'"}) {
      append(arguments, {"-e", fmt::format("//{}:{}{}", package, name, quote)});
      if (is_default) append(arguments, {"-e", fmt::format("//{}{}", package, quote)});
    }
  }
  append(arguments, {"--", ":(glob)**/BUILD", ":(glob)**/BUILD.bazel"});
  std::set<std::string> packages = {package};
  for (const std::string& path : split(Git(runner, file.root).query(arguments).out, {"\0", 1}))
    packages.insert(fs::path(path).parent_path());
  Strings patterns;
  for (const std::string& each : packages)
    patterns.push_back(file.repository + "//" + each + ":all");
  return patterns;
}

}  // namespace

BazelCommand query_command(const Runner& runner, const Workspace& workspace,
                           const BuildSpec& spec) {
  // `query` refuses a build's options, but passes over those of a `common` line that it lacks.
  std::string first;
  std::string rest;
  BazelCommand query = spec.command("query", {});
  query.options.clear();
  const bool fetches_with_action_env =
      version_numbers(wanted_bazel_version(query.inherited, query.workspace)) < std::vector{9};
  Strings options = effective_options(spec.bazel);
  // Secrets stay out of the file. Only those for fetching and for services matter to a query.
  for (const std::string& option : take_secret_options(options)) {
    if (option.starts_with("--action_env=") && fetches_with_action_env)
      query.options.insert(query.options.begin(), "--repo_env" + option.substr(option.find('=')));
    if (matches_any({"--repo_env=*", "--registry=*", "--remote_*=*", "--bes_*=*"}, option))
      query.options.push_back(option);
  }
  for (const std::string& option : options) {
    if (option.starts_with("--action_env=") && fetches_with_action_env)
      first += rc_word("--repo_env" + option.substr(option.find('=')));
    if (option.starts_with("--override_")) {
      query.options.push_back(option);
    } else if (!matches_any({"--config=*", "--enable_platform_specific_config*"}, option)) {
      rest += rc_word(option);
    }
  }
  const fs::path file = workspace.state() / ("query-" + spec.wheel->name + ".bazelrc");
  runner.write_file(file, "common" + first + rest + "\n");
  if (fs::exists(file)) query.startup_options.push_back("--bazelrc=" + file.string());
  return query;
}

Strings tests_of_file(const Runner& runner, BazelCommand query, const RepositoryPath& file,
                      const std::string& backend) {
  const std::string package = file.package();
  Strings names;
  for (const std::string& label :
       labels_of_query(runner, query, fmt::format("same_pkg_direct_rdeps(\"{}\")", file.label())))
    names.push_back(label.substr(label.find(':') + 1));
  const std::string shown = relative_inside(file.root / file.path, fs::current_path());
  const std::string hint =
      fmt::format("name a test by its label, or all of the package's with `{}//{}:all`",
                  file.repository, package);
  if (names.empty()) throw usage_error("no rule of its package has " + shown, hint);

  Strings owners;
  Strings patterns;
  for (const std::string& name : names) {
    owners.push_back(fmt::format("{}//{}:{}", file.repository, package, name));
    patterns.push_back(literal_regex(fmt::format("//{}:{}", package, name)));
  }
  // Unlike `rdeps`, `attr` fetches no dependency.
  std::string found = query_set(owners);
  for (const char* attribute : {"deps", "srcs", "data"})
    found += fmt::format(R"( + attr({}, '({})[,\]]', $near))", attribute, join(patterns, "|"));
  Strings tests = labels_of_query(
      runner, std::move(query),
      fmt::format(
          R"(let near = {} in kind('_test rule$', {}) - attr(tags, '[\[ ]({})[,\]]', $near))",
          query_set(packages_that_name(runner, file, names)), found, tags_that_rule_out(backend)));
  if (tests.empty())
    throw usage_error(
        fmt::format("no test depends directly on {}, and runs on the backend {}", shown, backend),
        hint);
  return tests;
}

Strings flags_with_values(const Runner& runner, const Workspace& workspace, BazelCommand command) {
  const Json key = {command.program, file_signature(command.program),
                    wanted_bazel_version(command.inherited, command.workspace)};
  return workspace.cache(runner).get("bazel-flags", key, [&] {
    command.verb = "help";
    command.options.clear();
    command.targets = {"completion"};
    std::set<std::string> flags;
    for (const std::string& line :
         split(runner.query_or_throw(command.command(), "Bazel cannot list its flags",
                                     "write each flag as --NAME=VALUE"),
               "\n")) {
      if (line.starts_with("--") && contains(line, "="))
        flags.insert(line.substr(0, line.find('=')));
    }
    return flags;
  });
}

}  // namespace jaxstack
