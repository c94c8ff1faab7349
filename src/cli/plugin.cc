#include "cli/command.h"
#include "doctor/pjrt_plugin.h"

namespace jaxstack {
namespace {

Exit show_plugin(const Invocation& call, const PjrtPlugin& plugin) {
  const PjrtInfo info = plugin.info();
  const std::string version = fmt::format("{}.{}", info.major, info.minor);
  Json extensions = Json::array();
  Strings names;
  for (const int type : info.extensions) {
    extensions.push_back({{"type", type}, {"name", names.emplace_back(extension_name(type))}});
  }
  Console::result(call.has("--json")
                      ? to_text({{"library", plugin.library()},
                                 {"api_version", version},
                                 {"extensions", extensions}})
                      : fmt::format("{}\n  PJRT API    {}\n  extensions  {}",
                                    Console::styled(Style::bold, plugin.library().string()),
                                    version, names.empty() ? "none" : join(names, ", ")));
  return Exit::done;
}

Exit compile_triton(const Invocation& call, const PjrtPlugin& plugin) {
  const TritonRequest usual;
  const TritonOutput output = plugin.compile_triton(
      {call.one("file"), call.one("--arch"), call.count("--num-warps", usual.warps),
       call.count("--num-ctas", usual.ctas), call.count("--num-stages", usual.stages)});
  const std::string format = output.is_hsaco() ? "hsaco" : "ptx";
  fs::path file = call.one("--output");
  if (file.empty() && !output.is_hsaco() && !call.has("--json")) {
    Console::result(trim(output.code));
    return Exit::done;
  }
  if (file.empty()) file = fs::path(call.one("file")).stem().string() + "." + format;
  if (call.runner().skips("write " + file.string())) return Exit::done;
  write_file(fs::absolute(file), output.code);
  Console::result(call.has("--json")
                      ? to_text({{"file", file},
                                 {"format", format},
                                 {"shared_memory_bytes", output.shared_memory_bytes}})
                      : file.string());
  return Exit::done;
}

Exit run_plugin(const Invocation& call) {
  const bool compiles = call.one("action") == "triton";
  if (compiles != call.has("file") || compiles != call.has("--arch")) {
    throw usage_error(compiles ? "`plugin triton` needs a file of Triton IR and --arch"
                               : "`plugin info` takes only a library",
                      "for example: jaxstack plugin triton rocm add.ttir --arch gfx942");
  }
  const PjrtPlugin plugin(call.python(), call.one("library"));
  return compiles ? compile_triton(call, plugin) : show_plugin(call, plugin);
}

}  // namespace

Subcommand plugin_command() {
  return {"plugin",
          "Show a PJRT plugin's version and extensions, or compile Triton IR with it",
          {action_operand({"info", "triton"}),
           {.name = "library",
            .value = "LIB",
            .help = "The plugin's library, or `rocm` or `cuda` for the installed one",
            .required = true},
           {"file", "FILE", "triton: the IR"},
           {"--arch", "ARCH", "triton: the GPU, such as gfx942 or sm_90"},
           {.name = "--output",
            .value = "FILE",
            .help = "triton: by default, PTX goes to stdout and HSACO to a file named after the IR",
            .aliases = "-o"},
           {"--num-warps", "N", "triton: 4 by default"},
           {"--num-ctas", "N", "triton: 1 by default"},
           {"--num-stages", "N", "triton: 3 by default"},
           python_option(),
           json_option(),
           dry_run_option()},
          run_plugin};
}

}  // namespace jaxstack
