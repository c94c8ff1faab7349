#include "tools/build_events.h"

#include <set>

#include "util/json.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// "package:name". Bazel's spelling of the repository varies with its version and with bzlmod.
std::string target_key(const std::string& label) {
  const std::size_t slashes = label.find("//");
  const std::string rest = slashes == std::string::npos ? label : label.substr(slashes + 2);
  return contains(rest, ":") ? rest : rest + ":" + rest.substr(rest.rfind('/') + 1);
}

const Json& member(const Json& object, const char* key) {
  static const Json nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

void add_file(const Json& file, const fs::path& execution_root, BuiltFiles& files) {
  Strings parts = file.value("pathPrefix", Strings());
  parts.push_back(file.at("name"));
  const std::string name = join(parts, "/");
  const std::string uri = file.value("uri", "");
  // With a remote cache the URI names the blob, and the file is still under the execution root.
  const bool local = uri.starts_with("file://");
  files[name] = {local ? fs::path(percent_decode(uri.substr(7))) : execution_root / name,
                 file.value("digest", file.value("symlinkTargetPath", ""))};
}

// Sets refer to other sets, and share them.
BuiltFiles flatten(const Json& roots, const std::map<std::string, Json>& sets,
                   const fs::path& execution_root) {
  BuiltFiles files;
  std::set<std::string> seen;
  for (std::vector<const Json*> lists = {&roots}; !lists.empty();) {
    const Json& list = *lists.back();
    lists.pop_back();
    for (const Json& reference : list) {
      const std::string id = reference.at("id");
      if (!seen.insert(id).second) continue;
      for (const Json& file : member(sets.at(id), "files")) add_file(file, execution_root, files);
      lists.push_back(&member(sets.at(id), "fileSets"));
    }
  }
  return files;
}

BuildEvents parse_events(std::string_view json_lines) {
  BuildEvents events;
  std::map<std::string, Json> sets;
  std::vector<Json> completed;
  for (const std::string& line : split(json_lines, "\n")) {
    // Most of the stream is progress and options, which are not worth parsing.
    const auto is = [&](std::string_view kind) {
      return line.starts_with(fmt::format(R"({{"id":{{"{}":)", kind));
    };
    if (is("namedSet")) {
      Json event = Json::parse(line);
      sets[event["id"]["namedSet"]["id"]] = std::move(event["namedSetOfFiles"]);
    } else if (is("targetCompleted")) {
      completed.push_back(Json::parse(line));
    } else if (is("workspace")) {
      events.execution_root =
          Json::parse(line).value("/workspaceInfo/localExecRoot"_json_pointer, "");
    } else if (is("buildFinished")) {
      const std::string millis =
          Json::parse(line).value("/finished/finishTimeMillis"_json_pointer, "0");
      events.finished_at = std::stoll(millis) * 1'000'000;
    } else if (is("optionsParsed")) {
      for (const std::string& option :
           Json::parse(line).value("/optionsParsed/startupOptions"_json_pointer, Strings())) {
        if (contains(option, "digest_function") || contains(option, "DigestFunction")) {
          events.digests_are_sha256 = lower(replace_all(option, "-", "")).ends_with("sha256");
        }
      }
    }
  }
  for (const Json& event : completed) {
    const std::string label = event.at("id").at("targetCompleted").at("label");
    for (const Json& group : member(member(event, "completed"), "outputGroup")) {
      events.outputs[target_key(label)][group.at("name")].merge(
          flatten(member(group, "fileSets"), sets, events.execution_root));
    }
  }
  return events;
}

}  // namespace

BuildEvents BuildEvents::parse(std::string_view json_lines) {
  try {
    return parse_events(json_lines);
  } catch (const std::exception& error) {
    throw Error(fmt::format("cannot read Bazel's build events: {}", error.what()),
                "check that the disk is not full, then run the command again");
  }
}

BuiltFiles BuildEvents::files(const std::string& label, const std::string& group) const {
  const auto target = outputs.find(target_key(label));
  if (target == outputs.end() || !target->second.contains(group)) return {};
  return target->second.at(group);
}

std::string short_name(const std::string& execution_path) {
  const Strings parts = split(execution_path, "/");
  if (parts.size() < 4 || parts[0] != "bazel-out") return execution_path;
  return join({parts.begin() + 3, parts.end()}, "/");
}

}  // namespace jaxstack
