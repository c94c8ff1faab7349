#include "loop/status.h"

#include <future>

#include "cli/command.h"
#include "loop/unbuilt_edits.h"
#include "sources/pin_descent.h"

namespace jaxstack {
namespace {

Strings uncommitted_files(const SourceState& source) {
  return source.commit.empty() ? Strings() : keys_of(source.changes);
}

std::map<std::string, std::string> patches_of(const Provenance& provenance,
                                              const SourceState& source) {
  return provenance.patches.contains(source.name) ? provenance.patches.at(source.name)
                                                  : std::map<std::string, std::string>();
}

Json status_json(const WheelStatus& status) {
  Json result = {
      {"name", status.wheel->name}, {"state", name_of(status.state)}, {"reasons", status.reasons},
      {"changed", status.changed},  {"distribution", nullptr},        {"version", nullptr},
      {"profile", nullptr},         {"installed_at", nullptr},        {"command", nullptr},
      {"sources", Json::array()},   {"hot", Json::array()},           {"prebuilt", nullptr}};
  if (!status.receipt) return result;
  const Receipt& receipt = *status.receipt;
  result.update({{"distribution", receipt.distribution},
                 {"version", receipt.distribution_version},
                 {"profile", receipt.provenance.variant.profile},
                 {"installed_at", receipt.installed_at},
                 {"command", receipt.provenance.command},
                 {"hot", hot_libraries_json(receipt.provenance)},
                 {"prebuilt", published_base_json(receipt.provenance)}});
  for (const SourceState& source : receipt.provenance.sources) {
    result["sources"].push_back({{"name", source.name},
                                 {"path", source.path},
                                 {"commit", source.commit.empty() ? Json() : Json(source.commit)},
                                 {"branch", source.branch.empty() ? Json() : Json(source.branch)},
                                 {"uncommitted", uncommitted_files(source)},
                                 {"patches", patches_of(receipt.provenance, source)}});
  }
  return result;
}

std::string describe_source(const SourceState& source) {
  if (source.commit.empty())
    return fmt::format("{} at {}, with no commit", source.name, source.path);
  const Strings files = uncommitted_files(source);
  return fmt::format("{} {}{}{}", source.name, source.commit.substr(0, 10),
                     source.branch.empty() ? "" : " (" + source.branch + ")",
                     files.empty() ? "" : ", uncommitted: " + summarize(files));
}

void print_state(const std::string& name, State state) {
  const Style style = state == State::current ? Style::green
                      : state == State::stale ? Style::yellow
                                              : Style::red;
  Console::result(fmt::format("{}: {}", Console::styled(Style::bold, name),
                              Console::styled(style, name_of(state))));
}

Json report_editable(const EditableStatus& status, bool print) {
  if (print) {
    print_state(status.module, status.state);
    Console::result(
        status.state == State::current
            ? Console::styled(Style::dim, "  imported in place from " + status.checkout.string())
            : "  " + status.describe());
  }
  return {{"module", status.module},
          {"state", name_of(status.state)},
          {"checkout", status.checkout},
          {"imported", status.imported}};
}

void print_status(const WheelStatus& status) {
  print_state(status.wheel->name, status.state);
  for (const std::string& reason : status.reasons) Console::result("  " + reason);
  if (!status.receipt) return;
  const Receipt& receipt = *status.receipt;
  const bool is_published = receipt.provenance.is_published();
  for (const std::string& path : keys_of(receipt.provenance.hot)) {
    Console::result(fmt::format("  {}: {}", Console::styled(Style::yellow, "hot"),
                                receipt.provenance.describe_hot(path)));
  }
  const auto detail = [](const std::string& text) {
    Console::result(Console::styled(Style::dim, "  " + text));
  };
  detail(is_published ? receipt.describe_published()
                      : fmt::format("built as {} {}, profile {}, at {}", receipt.distribution,
                                    receipt.distribution_version,
                                    receipt.provenance.variant.profile, receipt.installed_at));
  for (const SourceState& source : receipt.provenance.sources) {
    detail((is_published ? "refreshed at " : "from ") + describe_source(source));
    for (const auto& [name, state] : patches_of(receipt.provenance, source))
      detail(fmt::format("  patch {}: {}", name, state));
  }
}

Json report_unbuilt(const UnbuiltEdits& edits, bool print) {
  if (print) {
    Console::result(fmt::format(
        "{}: {}", Console::styled(Style::bold, edits.wheel),
        Console::styled(edits.are_in_no_wheel ? Style::yellow : Style::dim, "not built here")));
    Console::result(fmt::format("  {}\n  `{}` builds it", edits.describe(), edits.command()));
  }
  return {{"wheel", edits.wheel},
          {"edited", edits.files},
          {"in_no_wheel", edits.are_in_no_wheel},
          {"command", edits.command()}};
}

Json report_astray(const PinnedCheckout& checkout, bool print) {
  if (print) {
    Console::result(fmt::format("{}: {}\n  {}\n  `{}` moves it",
                                Console::styled(Style::bold, checkout.name),
                                Console::styled(Style::yellow, "off its pin"),
                                checkout.describe_astray(), checkout.cure()));
  }
  return {{"name", checkout.name},
          {"path", checkout.path},
          {"pin", checkout.pin.commit},
          {"reason", checkout.describe_astray()},
          {"command", checkout.cure()}};
}

Exit run_status(const Invocation& call) {
  const Workspace workspace = call.workspace();
  if (call.has("--script") && !fs::exists(call.one("--script")))
    throw usage_error("--script: there is no " + call.one("--script"), "check the path");
  const ProgramStarts starts =
      call.has("--script") ? ProgramStarts{{ProgramStart::Kind::script, call.one("--script")}}
                           : usual_starts();
  auto in_place = std::async(
      std::launch::async, [&] { return read_editable_status(call.runner(), workspace, starts); });
  auto off_pin =
      std::async(std::launch::async, [&] { return astray_checkouts(call.runner(), workspace); });
  Json wheels = Json::array();
  Strings to_refresh;
  bool all_current = true;
  bool defaults_suffice = true;
  SourceStates sources;
  for (const WheelStatus& status : read_status(call.runner(), workspace, starts, &sources)) {
    wheels.push_back(status_json(status));
    if (!call.has("--json")) print_status(status);
    all_current = all_current && status.state == State::current;
    if (status.state == State::current || status.state == State::shadowed) continue;
    to_refresh.push_back(status.wheel->name);
    defaults_suffice =
        defaults_suffice && (status.wheel->is_default || workspace.settings.prebuilt.is_on());
  }
  const std::optional<EditableStatus> editable = in_place.get();
  const Json editable_json = editable ? report_editable(*editable, !call.has("--json")) : Json();
  const State editable_state = editable ? editable->state : State::current;
  all_current = all_current && editable_state == State::current;
  const bool has_other_copy = !all_current;
  Json unbuilt = Json::array();
  for (const UnbuiltEdits& edits : find_unbuilt_edits(call.runner(), workspace, sources)) {
    unbuilt.push_back(report_unbuilt(edits, !call.has("--json")));
    all_current = all_current && !edits.are_in_no_wheel;
  }
  Json astray = Json::array();
  for (const PinnedCheckout& checkout : off_pin.get())
    astray.push_back(report_astray(checkout, !call.has("--json")));
  if (call.has("--json")) {
    Console::result(to_text({{"editable", editable_json},
                             {"off_pin", astray},
                             {"unbuilt", unbuilt},
                             {"workspace", workspace.root},
                             {"environment", workspace.settings.venv},
                             {"current", all_current},
                             {"wheels", wheels}}));
  } else if (!to_refresh.empty() || editable_state == State::missing ||
             editable_state == State::replaced) {
    call.runner().console().note(fmt::format("Run `jaxstack refresh{}`.",
                                             defaults_suffice ? "" : " " + join(to_refresh, " ")));
  } else if (has_other_copy) {
    call.runner().console().note(
        "Remove the other copy, take it off PYTHONPATH, or run from another folder.");
  }
  return call.has("--check") && !all_current ? Exit::failed : Exit::done;
}

}  // namespace

Subcommand status_command() {
  return {"status",
          "Show what is installed, and what it was built from",
          {{"--check", "", "Exit with 1 unless every wheel is current"},
           {"--script", "FILE", "Check what this script would import"},
           json_option()},
          run_status};
}

}  // namespace jaxstack
