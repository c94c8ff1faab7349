#include "tools/container_engine.h"

#include <unistd.h>

#include <regex>

#include "tools/bazelrc.h"
#include "util/json.h"
#include "util/secrets.h"

namespace jaxstack {

namespace {

// An image keeps its labels, its variables and, in its history, its build arguments. Only those
// that name a proxy are left out of that.
void refuse_secrets_in_image(const Inherited& variables, const Strings& arguments) {
  for (const char* flag : {"build-arg", "label", "env", "annotation"}) {
    for (const std::string& given : option_values(arguments, flag)) {
      const std::string name = given.substr(0, given.find('='));
      const std::string pair = name == given ? name + "=" + variables.get(name) : given;
      const std::vector<Secret> secrets = find_secrets({pair});
      if (matches_any({"http*_proxy", "ftp_proxy", "all_proxy"}, lower(name)) ||
          std::none_of(secrets.begin(), secrets.end(),
                       [](const Secret& s) { return s.is_certain; }))
        continue;
      throw usage_error(
          fmt::format("--{} {} holds a secret, which anyone with the image could read", flag, name),
          "pass it with --secret in `container.build_options`, and mount that in the Dockerfile");
    }
  }
}

}  // namespace

ContainerEngine::ContainerEngine(const Runner& runner, const std::string& choice,
                                 Strings build_options)
    : runner_(runner), build_options_(std::move(build_options)) {
  const Strings programs = choice == "auto" ? Strings{"docker", "podman"} : Strings{choice};
  Strings problems;
  for (const std::string& program : programs) {
    const std::string problem = probe(program);
    if (answers_) return;
    problems.push_back(fmt::format("{}: {}", program, problem));
  }
  runner.perform([&] {
    const bool is_denied = contains(lower(join(problems, "")), "permission denied");
    throw Error("no container engine works here:\n  " + join(problems, "\n  "),
                is_denied ? "run `sudo usermod -aG docker $USER` and log in again, or install "
                            "podman, which needs no socket"
                          : "install docker or podman, or start Docker's daemon");
  });
  // A dry run shows the commands all the same.
  program_ = programs[0];
  is_podman_ = program_ == "podman";
  is_rootless_ = is_podman_ && getuid() != 0;
}

// Returns what is wrong with it.
std::string ContainerEngine::probe(const std::string& program) {
  if (!runner_.variables().find_program(program)) return "it is not on PATH";
  const Outcome outcome = runner_.query({{program, "info", "--format", "{{json .}}"}});
  Json info = Json::parse(outcome.out, nullptr, false);
  // Some docker clients end with 0 and put the daemon's absence here.
  if (info.is_object() && !info["ServerErrors"].empty()) return info["ServerErrors"].front();
  if (!outcome.ok() || !info.is_object())
    return trim(outcome.err).empty() ? describe_status(outcome.status) : trim(outcome.err);
  program_ = program;
  answers_ = true;
  // By its answer, because `docker` may be podman's wrapper.
  is_podman_ = info.contains("host");
  is_rootless_ = is_podman_ ? info["host"]["security"]["rootless"] == true
                            : contains(info["SecurityOptions"].dump(), "name=rootless");
  return "";
}

Command ContainerEngine::command(const Strings& arguments) const {
  Strings argv = {program_};
  append(argv, arguments);
  return {argv};
}

std::optional<std::string> ContainerEngine::ask(const Strings& arguments) const {
  const Outcome outcome = answers_ ? runner_.query(command(arguments)) : Outcome{1};
  return outcome.ok() ? std::optional(outcome.out) : std::nullopt;
}

std::optional<ContainerImage> ContainerEngine::find_image(const std::string& name) const {
  check_image_name(name);
  Json found = Json::parse(ask({"image", "inspect", name}).value_or(""), nullptr, false);
  if (!found.is_array() || found.empty()) return std::nullopt;
  ContainerImage image = {name, found[0].at("Id")};
  for (const Json& entry : found[0]["Config"]["Env"]) {
    const std::string pair = entry;
    image.env[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  }
  return image;
}

std::optional<ContainerImage> ContainerEngine::fetch_image(const std::string& name,
                                                           std::string& why) const {
  if (std::optional<ContainerImage> image = find_image(name)) return image;
  if (runner_.skips(fmt::format("pull {}, which is not here", name))) return ContainerImage{name};
  // That prefix is what podman gives to an image that came from no registry.
  why = "it would have been built on this machine";
  if (name.starts_with("localhost/")) return std::nullopt;
  runner_.console().note("Pulling " + name);
  runner_.run(command({"pull", name}), [&](std::string_view line) {
    why = line;
    runner_.console().transient(line);
  });
  runner_.console().transient("");
  return find_image(name);
}

ContainerImage ContainerEngine::require_image(const std::string& name) const {
  std::string why;
  if (std::optional<ContainerImage> image = fetch_image(name, why)) return *image;
  throw Error(
      fmt::format("there is no image {}: {}", name, why),
      fmt::format("check the name against `{0} images`, or log in to its registry with `{0} login`",
                  program_));
}

ContainerImage ContainerEngine::build(const ImageBuild& request) const {
  check_image_name(request.tag);
  Strings arguments = {"build", "--file", request.dockerfile, "--tag", request.tag, "--force-rm"};
  // Otherwise podman ignores SHELL.
  if (is_podman_) arguments.emplace_back("--format=docker");
  for (const auto& [name, value] : request.arguments)
    arguments.push_back(fmt::format("--build-arg={}={}", name, value));
  for (const auto& [name, value] : request.labels) {
    if (!value.empty()) arguments.push_back(fmt::format("--label={}={}", name, value));
  }
  append(arguments, request.options);
  append(arguments, build_options_);
  refuse_secrets_in_image(runner_.variables(), arguments);
  arguments.push_back(request.context);
  runner_.console().note("Building an image from " + request.dockerfile.string());
  const std::string hint =
      "mend the step that failed; `container.build_options` passes options such as --network=host";
  if (runner_.console().quiet()) {
    runner_.run_or_throw(command(arguments), "cannot build the image", hint);
  } else if (runner_.run(command(arguments)) != 0) {
    throw Error(fmt::format("{} could not build {}", program_, request.dockerfile.string()), hint);
  }
  return runner_.obtain(std::optional<ContainerImage>(), [&] { return find_image(request.tag); })
      .value_or(ContainerImage{request.tag});
}

void check_image_name(const std::string& name) {
  // The grammar of the OCI distribution specification: registry, path, tag, digest.
  static const std::regex form(
      R"(([a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?/)?[a-z0-9]+((\.|__?|-+|/)[a-z0-9]+)*(:\w[\w.-]{0,127})?(@\w+:[a-f0-9]+)?)");
  if (name.size() < 512 && std::regex_match(name, form)) return;
  throw usage_error(
      fmt::format("`{}` cannot be the name of an image", name),
      "use lower-case letters, digits and single separators, as in team/jax-rocm:7.2");
}

std::string check_dockerfile(const fs::path& file) {
  if (!fs::is_regular_file(file)) {
    throw usage_error(fmt::format("there is no Dockerfile at {}", file.string()),
                      "name one with --dockerfile");
  }
  std::string text = plain_text(read_file(file, 4 << 20));
  for (const std::string& line : split(text, "\r\n")) {
    const Strings words = split(line, " \t");
    if (words.size() > 1 && upper(words[0]) == "FROM") return text;
  }
  throw usage_error(fmt::format("{} is no Dockerfile: it has no FROM line", file.string()),
                    "name another with --dockerfile");
}

}  // namespace jaxstack
