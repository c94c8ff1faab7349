#include "hot/link_job.h"

#include <algorithm>

namespace jaxstack {

LinkOptions::LinkOptions(const Strings& arguments) {
  std::vector<Option> words;
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const bool has_next = i + 1 < arguments.size();
    if (argument.starts_with("-Wl,")) {
      for (std::string& word : split(argument.substr(4), ","))
        words.push_back({std::move(word), argument});
    } else if ((argument == "-Xlinker" || argument == "-z") && has_next) {
      ++i;
      words.push_back(
          {(argument == "-z" ? "-z" : "") + arguments[i], argument + " " + arguments[i]});
    } else if (argument.starts_with('-') || argument.starts_with('@')) {
      driver_.push_back(argument);
    }
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    Option option = words[i];
    // Most of a link's thousands.
    if (option.name.ends_with("-start-lib") || option.name.ends_with("-end-lib")) continue;
    if (option.name.starts_with('-')) {
      option.name.erase(0, option.name.find_first_not_of('-'));
      if (option.name.starts_with('z') && option.name.size() > 1) option.name.insert(1, "=");
      static const Strings with_value = split(
          "z h u m soname rpath rpath-link version-script undefined exclude-libs hash-style", " ");
      if (i + 1 < words.size() && contains(with_value, option.name))
        option.name += "=" + words[++i].name;
    } else if (!option.name.starts_with('@')) {
      option.name = "file=" + option.name;
    }
    linker_.push_back(std::move(option));
  }
}

std::optional<std::string> LinkOptions::first(const Strings& driver, const Strings& linker) const {
  for (const std::string& option : driver_) {
    if (matches_any(driver, option)) return option;
  }
  for (const Option& option : linker_) {
    if (matches_any(linker, option.name)) return option.spelling;
  }
  return std::nullopt;
}

std::optional<std::string> LinkOptions::unknown() const {
  const auto all_but = [](const char* known, const Strings& even_so) {
    Strings patterns = {"*"};
    for (const std::string& each : split(known, " ")) patterns.push_back("!" + each);
    append(patterns, even_so);
    return patterns;
  };
  // A compiler's option can only add a library of its own, which the probe of the link sees.
  static const Strings driver = all_but(
      "-o -shared -[BDILOUWfglm]* -w -std=* -pthread -pipe -rdynamic -no-canonical-prefixes "
      "-pass-exit-codes -nodefaultlibs -nostdlib* -nostartfiles -static-lib* -shared-libgcc "
      "-stdlib=* -*rtlib=* -*unwindlib=* --sysroot* -*target* --ld-path=* --gcc-* --driver-mode=* "
      "-resource-dir* --no-default-config -Qunused-arguments --offload-arch=* --rocm-path=* "
      "--cuda-path=*",
      {"-fsanitize=*", "-fxray*", "-fsplit-stack", "-fgpu-rdc", "-mllvm"});
  static const Strings linker = all_but(
      "l* L* O[0-2] S strip-debug soname=* h=* rpath=* rpath-link=* m=elf_x86_64 version-script=* "
      "*-version *as-needed *whole-archive *-group push-state pop-state Bstatic Bdynamic Bsymbolic "
      "Bsymbolic-functions *gc-sections icf=none *able-new-dtags build-id* hash-style=* "
      "eh-frame-hdr "
      "u=* undefined=* no-undefined *allow-shlib-undefined exclude-libs=* export-dynamic E "
      "*fatal-warnings *warn-* error-limit=* *threads* *color-diagnostics* gdb-index "
      "compress-debug-sections=* pack-dyn-relocs=relr z=*relro z=now z=lazy z=defs z=noexecstack "
      "z=origin z=nodelete z=text z=*separate-code z=*page-size=* z=*pack-relative-relocs",
      {"lto*", "load*"});
  return first(driver, linker);
}

std::optional<std::string> LinkOptions::unreplayable() const {
  return first({"@*", "-flto*", "*-save-temps*"},
               {"@*", "Map", "Map=*", "save-temps*", "thinlto-*", "dependency-file*", "reproduce*",
                "why-extract*", "print-archive-stats*", "time-trace*", "out-implib*"});
}

bool LinkOptions::has(const std::string& pattern) const { return first({}, {pattern}).has_value(); }

}  // namespace jaxstack
