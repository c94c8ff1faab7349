// Bazel's exit status says little: a wrong checksum and a killed server both end with 37, and a
// compile, a link and a missing target with 1. Its events name the repository or the action that
// failed, and hold what that printed. The machine's troubles are looked for first, since a full
// disk or a kill shows as the failure of whatever was running.

#include "tools/build_failure.h"

#include <csignal>

#include "util/json.h"

namespace jaxstack {
namespace {

using FailureKind = BuildFailure::Kind;

// What the events say, before it is judged.
struct FailureEvents {
  std::string progress;
  std::string repository;
  std::string fetch_error;
  Json action;
  Json detail = Json::object();  // Of the whole build.
};

std::string text_at(const Json& event, const char* pointer) {
  const Json::json_pointer place(pointer);
  return event.contains(place) && event.at(place).is_string() ? event.at(place).get<std::string>()
                                                              : "";
}

std::string without_escapes(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\x1b') {
      at = std::min(text.find_first_of("mKAJ", at), text.size());
    } else if (text[at] != '\r') {
      plain += text[at];
    }
  }
  return plain;
}

FailureEvents read_failure_events(std::string_view lines) {
  FailureEvents found;
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    if (line.starts_with(R"({"id":{"namedSet")")) continue;
    const Json event = Json::parse(line, nullptr, false);
    if (!event.is_object()) continue;
    found.progress += text_at(event, "/progress/stderr");
    constexpr std::string_view kExternal = "//external:";
    if (const std::string label = text_at(event, "/id/unconfiguredLabel/label");
        found.fetch_error.empty() && label.starts_with(kExternal)) {
      found.repository = label.substr(kExternal.size());
      found.fetch_error = without_escapes(text_at(event, "/aborted/description"));
    }
    if (found.action.is_null() && event.contains("/action/failureDetail"_json_pointer))
      found.action = event.at("action");
    if (event.contains("/finished/failureDetail"_json_pointer))
      found.detail = event.at("finished").at("failureDetail");
  }
  return found;
}

// Warnings come before it, and may tell of a mirror that failed before another worked.
std::string from_first_error(const std::string& text) {
  std::size_t start = std::string::npos;
  for (const char* mark : {"\nERROR: ", "\nFATAL: "}) start = std::min(start, text.find(mark));
  return start == std::string::npos ? "" : text.substr(start + 1);
}

std::string text_between(const std::string& text, std::string_view before, std::string_view after) {
  const std::size_t start = text.find(before);
  if (start == std::string::npos) return "";
  const std::string rest = text.substr(start + before.size());
  return rest.substr(0, rest.find(after));
}

// Without Bazel's prefix and the names of Java's exceptions.
std::string readable_reason(const std::string& line) {
  Strings words = split(line, " ");
  std::erase_if(words, [](const std::string& word) {
    return matches_any({"ERROR:", "FATAL:", "*.*.*Exception:"}, word);
  });
  constexpr std::size_t kLongest = 700;
  const std::string reason = join(words, " ");
  return reason.size() <= kLongest ? reason : reason.substr(0, kLongest) + "...";
}

// The first complaint of the program that failed, and the file that it names.
void read_failed_action(const Json& action, BuildFailure& failure) {
  const std::string label = text_at(action, "/label");
  if (label.starts_with('@'))
    failure.repository = replace_all(text_between(label, "@", "//"), "@", "");
  // "ERROR: BUILD:2:10: Compiling a.cc failed: (Exit 1): ...".
  const std::string header = failure.line_with({" failed: "});
  const std::string start = header.substr(0, header.find(" failed: "));
  failure.step = contains(start, ": ") ? start.substr(start.rfind(": ") + 2) : label;
  const std::string type = text_at(action, "/type");
  failure.kind = matches_any({"CppCompile", "*Cuda*Compile"}, type) ? FailureKind::compile
                 : type == "CppLink"                                ? FailureKind::link
                                                                    : FailureKind::action;
  BuildFailure output;
  const std::size_t end = failure.errors.find('\n', failure.errors.find(header));
  output.errors = end == std::string::npos ? "" : failure.errors.substr(end);
  failure.reason = output.line_with({"error: ", "Error: ", "error : ", "undefined reference",
                                     "multiple definition", "cannot find ", "relocation ",
                                     "not found", "No such file", "error while loading"});
  // Without an exit status, the program has not run, and Bazel gives the reason itself.
  if (failure.reason.empty())
    failure.reason =
        text_between(header, " failed: ", contains(header, " failed: (") ? ": " : "\n");
  if (const std::string first = failure.reason.substr(0, failure.reason.find_first_of(":("));
      contains(first, ".") && !contains(first, " ") && failure.kind == FailureKind::compile)
    failure.file = first;
}

void read_fetch(const FailureEvents& found, BuildFailure& failure) {
  failure.repository = found.fetch_error.empty()
                           ? text_between(failure.errors, "the fetch of repository '", "'")
                           : found.repository;
  failure.reason = found.fetch_error.empty()
                       ? failure.line_with({"Error in ", "accessing registry", "registry file"})
                       : replace_all(found.fetch_error, "\n", " ");
  if (failure.reason.empty()) failure.reason = failure.line_with({"ERROR: "});
  // A rule may run `patch` itself, whose words then follow on lines of their own.
  const std::string patch =
      failure.line_with({"Error applying patch", "Cannot find patch file", "Hunk #",
                         ".patch: BUILD file not found", "patch does not apply"});
  failure.kind = contains(failure.reason, "Checksum was") ? FailureKind::checksum
                 : patch.empty()                          ? FailureKind::fetch
                                                          : FailureKind::patch;
}

// For a call without events, the like of one from the line that announces a failed action.
Json action_in_messages(const BuildFailure& failure) {
  const std::string line = failure.line_with({" failed: (Exit ", " failed: (Killed"});
  if (line.empty()) return nullptr;
  return {
      {"label", text_between(line, "(from target ", ")")},
      {"type", text_between(line, "error executing ", " ")},
      {"failureDetail",
       {{"spawn", {{"spawnExitCode", contains(line, " failed: (Killed") ? 128 + SIGKILL : 1}}}}}};
}

// The part of the build that failed.
void read_stage(const FailureEvents& found, BuildFailure& failure) {
  const Strings parts = {"analysis",        "packageLoading",     "targetPatterns", "toolchain",
                         "starlarkLoading", "buildConfiguration", "externalDeps"};
  const bool in_analysis = std::any_of(parts.begin(), parts.end(), [&](const std::string& part) {
    return found.detail.contains(part);
  });
  if (!found.action.is_null()) return read_failed_action(found.action, failure);
  if (!found.fetch_error.empty() ||
      !failure.line_with({"during the fetch of repository", "accessing registry"}).empty())
    return read_fetch(found, failure);
  failure.reason = failure.line_with({"Error in ", "Error: "});
  if (failure.reason.empty()) failure.reason = failure.line_with({"ERROR: ", "FATAL: "});
  if (in_analysis || !failure
                          .line_with({"Analysis of target", "rror loading package",
                                      "Error loading option", "no such target", "no such package",
                                      "main repository mapping", "missing input file"})
                          .empty()) {
    failure.kind = FailureKind::analysis;
    failure.repository =
        replace_all(text_between(failure.reason, "rror loading package '@", "//"), "@", "");
    // "ERROR: /a/BUILD:2:10: ..." is where the label or the statement is.
    for (const std::string& line : split(failure.errors, "\n")) {
      if (!matches_any({"ERROR: /*:[0-9]*:[0-9]*: *"}, line)) continue;
      failure.file = text_between(line, "ERROR: ", ":");
      break;
    }
  }
}

// Overrules the stage where the machine is to blame.
void read_machine_trouble(const BazelEnd& end, const Json& action, BuildFailure& failure) {
  const auto blame = [&](FailureKind kind, const Strings& phrases) {
    std::string line = failure.line_with(phrases);
    if (line.empty()) return false;
    failure.kind = kind;
    failure.reason = std::move(line);
    return true;
  };
  if (blame(FailureKind::full_disk, {"No space left on device", "Disk quota exceeded"}) ||
      blame(FailureKind::process_limit, {"unable to create native thread", "Too many open files",
                                         "fork: Resource temporarily", "fork: retry"}) ||
      blame(FailureKind::java_heap, {"java.lang.OutOfMemoryError", "bazel ran out of memory"}) ||
      blame(FailureKind::no_memory, {"virtual memory exhausted", "out of memory allocating",
                                     "LLVM ERROR: out of memory", "Cannot allocate memory"}) ||
      blame(FailureKind::remote_service,
            {"Failed to query remote execution capabilities", "Remote Execution Failure"}))
    return;
  const Json::json_pointer code("/failureDetail/spawn/spawnExitCode");
  const FailureKind kill = end.kernel_killed ? FailureKind::no_memory : FailureKind::killed;
  if (blame(kill, {"Killed signal terminated", "unable to execute command: Killed",
                   "terminated with signal 9", "died due to signal 9"}))
    return;
  if (action.contains(code) && action.at(code) == 128 + SIGKILL) {
    failure.kind = kill;
    failure.reason.clear();
  } else if (!blame(FailureKind::server_crash, {"crashed due to an internal error",
                                                "fatal error has been detected by the Java"}) &&
             blame(kill, {"Server terminated abruptly"})) {
    failure.step.clear();
  }
}

}  // namespace

std::string BuildFailure::line_with(const Strings& phrases) const {
  for (std::string_view rest = errors; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    const std::size_t text = line.find_first_not_of(" 0123456789");
    if (text == std::string_view::npos || line[text] == '|') continue;
    for (const std::string& phrase : phrases) {
      if (contains(line, phrase)) return trim(line);
    }
  }
  return "";
}

BuildFailure BuildFailure::read(const BazelEnd& end, std::string_view events) {
  FailureEvents found = read_failure_events(events);
  const std::string client = without_escapes("\n" + end.messages);
  BuildFailure failure = {Kind::unknown, end.status};
  failure.errors = from_first_error(without_escapes("\n" + found.progress));
  if (failure.errors.empty()) failure.errors = from_first_error(client);
  // Only the client can tell of a server that is gone, or that never came up.
  if (const std::size_t at = client.find("Server terminated abruptly"); at != std::string::npos) {
    failure.errors += "\n" + client.substr(at);
  } else if (failure.errors.empty()) {
    failure.errors = client;
  }
  if (found.action.is_null()) found.action = action_in_messages(failure);
  read_stage(found, failure);
  read_machine_trouble(end, found.action, failure);
  // These statuses have one meaning each, by Bazel's "Calling Bazel from scripts".
  if (end.status == 8) failure.kind = Kind::interrupted;
  if (end.status == 33 && failure.kind != Kind::process_limit) failure.kind = Kind::java_heap;
  if (end.status == 2 && failure.kind == Kind::unknown) failure.kind = Kind::command_line;
  failure.reason = readable_reason(failure.reason);
  return failure;
}

}  // namespace jaxstack
