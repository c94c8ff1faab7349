#include "dist/release.h"

#include <regex>

#include "dist/container.h"
#include "dist/images.h"
#include "install/base_python.h"
#include "sources/checkouts.h"
#include "sources/workspace_sources.h"
#include "tools/git.h"
#include "util/scratch.h"
#include "util/timestamp.h"
#include "wheel/repair.h"
#include "wheel/version.h"
#include "workspace/facts.h"

namespace jaxstack {
namespace {

// The builder's jaxstack reads the same files and variables, so only the flags are passed on.
Strings flags_to_pass(const Workspace& workspace) {
  Strings words;
  for (const auto& [key, setting] : workspace.settings.values) {
    if (setting.origin.is_for_this_command() && !key.starts_with("container."))
      words.push_back(fmt::format("--set={}={}", key, setting.as_typed(key)));
  }
  return words;
}

std::string version_suffix_of(const Workspace& workspace) {
  return Facts(workspace, {}).get("version_suffix");
}

// A checkout's packaging may be older than the option by which the recipe passes the suffix.
void check_has_suffix(const Workspace& workspace, const fs::path& wheel) {
  const std::string suffix = version_suffix_of(workspace);
  if (contains(wheel.filename().string(), suffix + "-")) return;
  throw Error(fmt::format("the checkout's packaging did not add {} to the version of {}", suffix,
                          wheel.filename().string()),
              "leave out --version-suffix for this checkout");
}

class ReleaseBuild {
 public:
  ReleaseBuild(const Runner& runner, const Workspace& workspace, const Container& container,
               const ReleaseRequest& request, fs::path scratch)
      : runner_(runner),
        workspace_(workspace),
        container_(container),
        request_(request),
        scratch_(std::move(scratch)) {
    // Packagers and compilers take this for the present time.
    const Outcome time =
        Git(runner, workspace.root).query({"log", "-1", "--no-show-signature", "--format=%ct"});
    if (time.ok()) variables_.push_back("--env=SOURCE_DATE_EPOCH=" + trim(time.out));
    if (!request.rocm.version.empty())
      variables_.push_back("--env=ROCM_VERSION=" + request.rocm.version);
  }

  const std::vector<fs::path>& files() const { return files_; }

  void build_for(const std::string& python, const std::string& executable) {
    Strings wheels;
    for (const WheelRecipe* wheel : workspace_.recipe.select(request_.wheels)) {
      // A recipe need not say so: the tag of what was built tells too.
      const auto earlier = built_.find(wheel->name);
      const bool is_served = earlier != built_.end() && runner_.obtain(!wheel->per_python, [&] {
        return WheelName::parse(earlier->second).supports_python(python);
      });
      if (!is_served) wheels.push_back(wheel->name);
    }
    if (wheels.empty()) return;
    runner_.console().note(fmt::format("Building {} for Python {}", join(wheels, ", "), python));
    Strings argv = {"jaxstack", runner_.console().quiet() ? "--quiet" : "--verbose", "build",
                    "--json"};
    if (!runner_.console().quiet() && !runner_.console().verbose()) argv.erase(argv.begin() + 1);
    append(argv, wheels);
    append(argv, flags_to_pass(workspace_));
    append(argv, {"--set=python.executable=" + executable,
                  "--set=python.venv=" + (state() / ("venv-" + python)).string()});
    run(argv, "the wheels for Python " + python);
    for (const std::string& wheel : wheels) built_[wheel] = "";
    runner_.perform([&] {
      const Json report = Json::parse(read_file(scratch_ / "output"));
      // The next Python's build replaces these files.
      for (const Json& wheel : report.at("wheels")) {
        const fs::path file = wheel.at("file").get<std::string>();
        check_has_suffix(workspace_, file);
        built_[wheel.at("name")] = take(file);
      }
    });
  }

  // A jaxlib of one's own is of use only with the jax of the same checkout.
  void build_pure(const std::string& python, const fs::path& checkout) {
    const std::string interpreter = state() / ("venv-" + python) / "bin/python";
    const fs::path output = state() / "pure";
    runner_.remove_all(output);
    run({interpreter, "-m", "pip", "install", "--quiet", "build"},
        "the wheel of " + checkout.string());
    Strings argv = {"env"};
    for (const auto& [name, value] : workspace_.recipe.env) {
      if (!value.empty()) argv.push_back(fmt::format("{}={}", name, value));
    }
    append(argv, {interpreter, "-I", "-m", "build", "--outdir", output, checkout});
    run(argv, "the wheel of " + checkout.string());
    runner_.perform([&] {
      for (const fs::path& wheel : wheels_in(output)) take(wheel);
    });
  }

 private:
  fs::path state() const { return container_.place().state(workspace_.root); }

  void run(const Strings& argv, const std::string& what) const {
    const int status = container_.run({.argv = argv,
                                       .out = scratch_.empty() ? fs::path() : scratch_ / "output",
                                       .cwd = workspace_.root,
                                       .options = variables_,
                                       .keep = request_.keep_containers});
    if (status == 0) return;
    throw Error(fmt::format("cannot build {}; {} is as it was", what, request_.folder.string()),
                "mend what is reported above; finished work is kept",
                status == 2 ? Exit::usage : Exit::failed);
  }

  fs::path take(const fs::path& wheel) {
    const fs::path& copy = files_.emplace_back(scratch_ / wheel.filename());
    File::create(copy, 0644).copy_from(File::open(wheel));
    return copy;
  }

  const Runner& runner_;
  const Workspace& workspace_;
  const Container& container_;
  const ReleaseRequest& request_;
  fs::path scratch_;
  Strings variables_;
  std::map<std::string, fs::path> built_;
  std::vector<fs::path> files_;
};

fs::path pure_checkout(const Workspace& workspace, const Strings& wheels) {
  const std::string& source = workspace.recipe.editable.source;
  const auto selected = workspace.recipe.select(wheels);
  if (source.empty() || std::none_of(selected.begin(), selected.end(),
                                     [](const WheelRecipe* w) { return w->group == "jaxlib"; }))
    return {};
  return source == workspace.recipe.name ? workspace.root
                                         : workspace.settings.sources.at(source).path;
}

void check_version_suffix(const Workspace& workspace) {
  const std::string suffix = version_suffix_of(workspace);
  if (suffix.empty()) return;
  const Origin& origin = workspace.settings.values.at("dist.version_suffix").origin;
  // A file's name keeps only the normal form unchanged.
  if (const auto version = Version::parse("1" + suffix);
      suffix.size() > 128 || !version || version->suffix() != suffix) {
    throw usage_error(fmt::format("{}: `{}` cannot follow a wheel's version", origin, suffix),
                      "write it in lower case, like +rocm7.2.0, .post1 or rc1");
  }
  const Recipe& recipe = workspace.recipe;
  Strings templates = recipe.bazel_options;
  append(templates, recipe.build_py_arguments);
  for (const WheelRecipe& wheel : recipe.wheels) {
    append(templates, wheel.build_py);
    append(templates, wheel.run_arguments.value_or(Strings()));
  }
  for (const Conditional& conditional : recipe.conditionals) {
    append(templates, conditional.additions.options);
    append(templates, conditional.additions.build_py);
  }
  if (contains(placeholders_in(join(templates, " ")), "version_suffix")) return;
  throw usage_error(
      fmt::format("{}: the recipe of {} takes no version suffix", origin, recipe.name),
      "leave it out, or pass `{version_suffix}` to the packaging in the recipe");
}

// Whether the checkout releases its wheels as they are tagged, and the audit confirms their tags.
bool keeps_own_tags(const Runner& runner, const Workspace& workspace,
                    const std::vector<fs::path>& files, const RepairOptions& repair) {
  const std::string& marker = workspace.recipe.dist.keep_tag_with;
  if (marker.empty() || !fs::exists(workspace.root / marker)) return false;
  for (const WheelAudit& audit : audit_wheels(files, repair.excludes)) {
    const std::string& platform = audit.contents.name.platforms.back();
    if (audit.problems.empty() && (platform == "any" || platform.starts_with("manylinux")))
      continue;
    runner.console().note(
        fmt::format("Retagging, since {} cannot be released as it is: {}",
                    audit.contents.file.filename().string(),
                    audit.problems.empty() ? "it has no manylinux tag" : audit.problems[0]));
    return false;
  }
  return true;
}

// All of them now, since the builder would find out only after hours spent on the earlier ones.
void check_release_pythons(const Workspace& workspace, const Strings& pythons) {
  const SupportedPythons supported(workspace);
  for (const std::string& python : pythons) {
    const std::string objection = supported.objection(replace_all(python, "t", "-ft"));
    if (objection.empty()) continue;
    throw usage_error(
        fmt::format("cannot build wheels for Python {}: {}", python, objection),
        "name others with --python-versions, such as " + summarize(supported.candidates()));
  }
}

void check_request(const Workspace& workspace, const ReleaseRequest& request) {
  check_release_pythons(workspace, request.pythons);
  check_version_suffix(workspace);
  const auto selected = workspace.recipe.select(request.wheels);
  if (selected.empty())
    throw usage_error("this backend has no default wheels",
                      "name one, as in `jaxstack dist wheels jaxlib`");
  for (const WheelRecipe* wheel : selected) {
    if (workspace.bazel_workspace(*wheel).empty()) {
      throw usage_error(fmt::format("{} is built in a checkout of {}, and none is given",
                                    wheel->name, wheel->built_in),
                        fmt::format("pass --source {}=DIR", wheel->built_in));
    }
  }
  const std::string platform = lower(request.platform);
  const std::optional<Policies> policies = Policies::of(architecture_of(platform));
  if (!platform.empty() && !(policies && policies->glibc_of(platform))) {
    throw usage_error(fmt::format("`{}` is not a platform", request.platform),
                      "use one like --plat manylinux_2_28_x86_64");
  }
  if (!request.compare.empty() && wheels_in(request.compare).empty())
    throw usage_error(fmt::format("--compare: there are no wheels in {}", request.compare.string()),
                      "name the wheelhouse of another build");
  if (fs::exists(request.folder) && !fs::is_directory(request.folder))
    throw usage_error(request.folder.string() + " is not a folder", "move it away");
  ensure_checkouts(Runner::rehearsal(), workspace);
}

}  // namespace

Workspace release_workspace(const fs::path& start, SettingValues flags) {
  const Workspace usual = Workspace::find(start, flags);
  const auto otherwise = [&](const std::string& key, const std::string& value) {
    const Origin& origin = usual.settings.values.at(key).origin;
    // What a developer has set for their own machine must not narrow a release.
    if (!origin.is_for_this_command() && origin.kind != Origin::Kind::variable)
      flags[key] =
          parse_setting(key, value, {Origin::Kind::command, "`jaxstack dist wheels`"}, start);
  };
  if (usual.settings.prebuilt.is_on()) otherwise("prebuilt.wheels", "");
  otherwise("profile", "release");
  otherwise("compiler.cpu_features", "release");
  if (const GpuVendor* vendor = usual.settings.gpu_vendor())
    otherwise(vendor->targets_setting, "all");
  for (const auto& [name, source] : usual.settings.sources) {
    const std::string key = "sources." + name + ".path";
    if (usual.settings.values.at(key).origin.is_default() && !source.path.empty() &&
        list_directory(source.path).empty())
      otherwise(key, "");
  }
  return Workspace::find(start, flags);
}

Strings parse_python_versions(const std::string& list) {
  static const std::regex form(R"((?:python)?(3\.[1-9]\d?)(?:\.\d{1,3})?(t|-ft|-nogil)?)");
  Strings versions;
  for (const std::string& typed : split(lower(list.substr(0, 1024)), ",; ")) {
    std::smatch parts;
    if (!std::regex_match(typed, parts, form) ||
        version_numbers(parts.str(1)) < std::vector{3, 9}) {
      throw usage_error(fmt::format("`{}` is not a version of Python that JAX runs on", typed),
                        "write them like 3.11,3.12,3.13t");
    }
    const std::string version = parts.str(1) + (parts[2].matched ? "t" : "");
    if (!contains(versions, version)) versions.push_back(version);
  }
  if (versions.empty())
    throw usage_error("no version of Python was given", "write them like 3.11,3.12");
  return versions;
}

Manifest build_release(const ContainerEngine& engine, const Workspace& workspace,
                       const ReleaseRequest& request) {
  const Runner& runner = engine.runner();
  check_request(workspace, request);
  const fs::path folder = fs::weakly_canonical(request.folder);
  const auto lock = lock_wheelhouse(runner, workspace);
  std::optional<ScratchFolder> scratch;
  runner.perform([&] { scratch.emplace(workspace.state()); });
  const BuilderImage builder = prepare_builder(engine, workspace, request.rocm, request.pythons);
  const Container container(engine, workspace, builder.image, Purpose::release);
  const SourceStates states = read_sources(runner, sources_of(workspace));
  const std::vector<ReleasedSource> sources = describe_sources(runner, workspace, states);
  ReleaseBuild build(runner, workspace, container, request, scratch ? scratch->path() : "");
  for (const std::string& python : request.pythons)
    build.build_for(python, builder.pythons.at(python));
  if (read_sources(runner, sources_of(workspace)) != states) {
    throw Error("a source changed during the build, so no manifest could say what is in the wheels",
                "run the command again; finished work is kept");
  }
  if (const fs::path checkout = pure_checkout(workspace, request.wheels); !checkout.empty())
    build.build_pure(request.pythons[0], checkout);
  if (runner.skips("repair and audit the wheels, and replace " + folder.string())) return {};

  // Beside the folder, so that the two can be swapped.
  fs::create_directories(folder.parent_path());
  const ScratchFolder beside(folder.parent_path());
  RepairOptions repair = {beside.path() / "wheels", request.platform,
                          workspace.recipe.dist.exclude};
  if (repair.platform.empty() && builder.image.env.contains("AUDITWHEEL_PLAT"))
    repair.platform = builder.image.env.at("AUDITWHEEL_PLAT");
  append(repair.excludes, request.excludes);
  repair.keep_tags =
      request.platform.empty() && keeps_own_tags(runner, workspace, build.files(), repair);
  repair.normalize = true;
  repair_wheels(runner, build.files(), repair);
  // Without `rocm.version`, the request's is only that of this machine.
  const bool builder_knows_rocm =
      request.rocm.version.empty() ||
      (workspace.settings.container.rocm_version.empty() && !builder.rocm_version.empty());
  Manifest manifest = {workspace.recipe.name,
                       workspace.settings.backend,
                       timestamp(),
                       {{"image", builder.image.name}, {"id", builder.image.id}},
                       builder_knows_rocm ? builder.rocm_version : request.rocm.version,
                       request.pythons,
                       repair.excludes,
                       sources,
                       describe_wheels(audit_release(workspace, repair.folder, request.excludes))};
  compare_with_earlier_build(runner, repair.folder,
                             request.compare.empty() ? folder : request.compare,
                             !request.compare.empty(), manifest);
  manifest.save(repair.folder);
  replace_wheelhouse(repair.folder, folder, workspace.state() / "rescued");
  Git(runner, workspace.root).exclude(request.folder);
  return manifest;
}

}  // namespace jaxstack
