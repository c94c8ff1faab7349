#include "hot/compile_job.h"

#include <set>

#include "bazel/spoilt_outputs.h"
#include "hot/steps.h"
#include "hot/way.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// The language decides, in Clang and in the wrappers of ROCm's and CUDA's toolchains. Those put the
// GPU's architecture on the host's compiles too, where it has no effect unless OpenMP offloads.
bool compiles_device_code(const Strings& arguments, const std::string& name) {
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    if (!arguments[i].starts_with("-x")) continue;
    const bool is_apart = arguments[i] == "-x" && i + 1 < arguments.size();
    const std::string language = is_apart ? arguments[i + 1] : trim(arguments[i].substr(2));
    if (language != "c++" && language != "c") return true;
  }
  return matches_any({"*.cu", "*.cu.*", "*.hip", "*.hip.*"}, name) ||
         matches_any({"hipcc", "nvcc"}, fs::path(arguments[0]).filename()) ||
         find_option(arguments, {"-fsycl*", "-sycl_compile", "-fopenmp-targets*"}) ||
         (find_option(arguments, {"--offload-arch*"}) &&
          find_option(arguments, {"-fopenmp", "-fopenmp=*"}));
}

void refuse_other_products(const Strings& arguments, const std::string& name) {
  if (compiles_device_code(arguments, name)) throw NeedsBazel(refused::kDeviceCode, name);
  if (const auto option =
          find_option(arguments, {"-flto*", "--coverage", "-fprofile-arcs", "-ftest-coverage",
                                  "*-save-temps*", "-fmodule-file*", "-fmodule-output*", "@*"}))
    throw NeedsBazel(refused::kCompileOption, name, *option);
}

}  // namespace

CompileJob CompileJob::from(const CompileStep& step, ActionCommand action,
                            fs::path execution_root) {
  const Strings all = std::exchange(action.arguments, {});
  std::string source;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i + 1 < all.size() && (all[i] == "-c" || all[i] == "-o" || all[i] == "-MF")) {
      if (all[i++] == "-c") source = all[i];
    } else if (all[i] != "-MD" && all[i] != "-MMD") {
      action.arguments.push_back(all[i]);
    }
  }
  const std::string name = fs::path(source.empty() ? step.object : source).filename();
  const std::string outputs = fs::path(step.object).replace_extension();
  const auto names_output = [&](const std::string& argument) {
    return contains(argument, outputs) && !argument.starts_with("-frandom-seed=");
  };
  if (source.empty() || source.starts_with('-') || action.arguments.empty() ||
      std::any_of(action.arguments.begin(), action.arguments.end(), names_output))
    throw NeedsBazel(refused::kOddCommand, name);
  refuse_other_products(action.arguments, name);
  return {std::move(execution_root), source, std::move(action)};
}

CompileJob CompileJob::for_graft(bool optimize, bool debug) const {
  CompileJob job = *this;
  Strings& arguments = job.action.arguments;
  for (const std::string kind : {"function", "data"}) {
    const std::string option = fmt::format("-f{}-sections", kind);
    if (!contains(arguments, option) || contains(arguments, "-fno-" + option.substr(2)))
      arguments.push_back(option);
  }
  // glibc warns of fortification without optimisation.
  if (!optimize) append(arguments, {"-O0", "-U_FORTIFY_SOURCE"});
  if (!debug) return job;
  std::erase_if(arguments, [](const std::string& argument) {
    return argument.starts_with("-g") && !argument.starts_with("-gcc");
  });
  append(arguments, {"-g", "-fdebug-prefix-map=/proc/self/cwd=" + execution_root.string()});
  return job;
}

CompileJob CompileJob::from_elsewhere(const fs::path& folder) const {
  CompileJob job = *this;
  Strings& arguments = job.action.arguments;
  const fs::path beside = fs::path(source).parent_path();
  // `#include "a.h"` looks beside the source first.
  arguments.insert(
      std::find_if(arguments.begin(), arguments.end(),
                   [](const std::string& each) { return each.starts_with("-iquote"); }),
      {"-iquote", beside.empty() ? "." : beside.string()});
  arguments.push_back(
      fmt::format("-ffile-prefix-map={}={}", (folder / "").string(), (beside / "").string()));
  return job;
}

Command CompileJob::command(const Strings& more) const {
  Command command = replayed(action, execution_root);
  append(command.argv, more);
  return command;
}

std::string CompileJob::key() const { return sha256(to_line(*this)).substr(0, 16); }

std::string CompileJob::kind() const {
  Strings flags;
  const Strings& all = action.arguments;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i] == "-I" || all[i] == "-iquote" || all[i] == "-isystem") {
      ++i;
    } else if (!matches_any({"-I*", "-iquote*", "-isystem*", "-frandom-seed=*"}, all[i])) {
      flags.push_back(all[i]);
    }
  }
  return sha256(to_line({execution_root, flags, action.env, is_c()})).substr(0, 12);
}

std::optional<std::string> CompileJob::graft_obstacle() const {
  // The second lets code take a function's address by a local name, which would be another one.
  return find_option(action.arguments, {"-fsanitize=*", "-fno-semantic-interposition"});
}

std::string CompileJob::signature_of(const Strings& files) const {
  Sha256 hash;
  hash.update(file_signature(execution_root / action.arguments.at(0)));
  for (const std::string& file : files) hash.update(" " + file_signature(execution_root / file));
  return hash.finish();
}

bool CompileJob::was_written_since(const Strings& files, std::int64_t time) const {
  return std::any_of(files.begin(), files.end(), [&](const std::string& file) {
    struct stat info {};
    return stat((execution_root / file).c_str(), &info) != 0 || change_time(info) > time;
  });
}

void to_json(Json& json, const CompileJob& job) {
  json = {job.execution_root, job.source, job.action.arguments, job.action.env};
}

void from_json(const Json& json, CompileJob& job) {
  job = {json.at(0).get<std::string>(),
         json.at(1),
         {json.at(2).get<Strings>(), json.at(3).get<Variables>()}};
}

Strings read_dependencies(const fs::path& file, const fs::path& own_folder) {
  std::set<std::string> files;
  for (const std::string& path : parse_dependency_file(read_file(file))) {
    if (!path.starts_with(own_folder.string()))
      files.insert(path.substr(path.starts_with("./") ? 2 : 0));
  }
  return {files.begin(), files.end()};
}

}  // namespace jaxstack
