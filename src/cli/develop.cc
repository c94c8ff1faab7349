#include "loop/develop.h"

#include "cli/command.h"

namespace jaxstack {
namespace {

Exit run_develop(const Invocation& call) {
  SettingValues flags = call.settings();
  for (const std::string& pair : call.all("--source")) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw usage_error(fmt::format("--source cannot be \"{}\"", pair), "write it as NAME=DIR");
    }
    const std::string key = "sources." + pair.substr(0, equals) + ".path";
    flags[key] = parse_setting(key, pair.substr(equals + 1), "--source", fs::current_path());
  }
  develop(call.runner(), Workspace::find(fs::current_path(), flags), flags);
  if (!call.runner().dry_run())
    call.runner().console().note("Ready. `jaxstack refresh` builds and installs.");
  return Exit::done;
}

}  // namespace

Subcommand develop_command() {
  return {"develop",
          "Set up sources, settings and the environment",
          {{.name = "--source",
            .value = "NAME=DIR",
            .help = "Build this source from that checkout",
            .many = true},
           {"--python", "EXE", "Make the environment with this Python", "python.executable"},
           profile_option(),
           dry_run_option()},
          run_develop};
}

}  // namespace jaxstack
