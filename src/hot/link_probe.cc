#include "hot/link_probe.h"

#include <set>

#include "binary/object_file.h"
#include "hot/replay.h"
#include "hot/replayed_link.h"
#include "util/hash.h"

namespace jaxstack {
namespace {

// Initialisers are what no linker drops. The result is never loaded.
std::string probe_source(const Questions& questions) {
  std::string text = ".section .note.GNU-stack,\"\",%progbits\n";
  for (const auto& [name, question] : questions) {
    if (name.find_first_of("\"\\\n@") != std::string::npos)
      throw CannotGraft(refused::kOddName, describe_symbol(name));
    const char* lines = ".section .init_array,\"aw\"\n.quad \"{0}\"\n";
    if (question == Question::weak_reference) text += fmt::format(".weak \"{}\"\n", name);
    if (question >= Question::definition) lines = ".data\n.globl \"{0}\"\n\"{0}\": .quad 0\n";
    if (question == Question::thread_local_reference)
      lines =
          ".text\n1: movq \"{0}\"@gottpoff(%rip), %rax\n.section .init_array,\"aw\"\n.quad 1b\n";
    text += fmt::format(fmt::runtime(lines), name);
  }
  return text;
}

bool was_linked_by_lld_or_mold(const ElfFile& library) {
  const Elf64_Shdr* section = library.find_section(".comment");
  if (section == nullptr) return false;
  const std::vector<char> text = library.read<char>(section->sh_offset, section->sh_size);
  const std::string_view comment(text.data(), text.size());
  return contains(comment, "LLD") || contains(comment, "mold");
}

// The probe's library, which is kept for the same questions; empty if the link fails.
fs::path link_probe_library(const Runner& runner, const LinkJob& job, const Questions& questions,
                            Strings options) {
  const std::string source = probe_source(questions);
  const fs::path folder = job.folder / fmt::format("probes-{}", job.outputs.finished);
  fs::path kept = folder / sha256(source + join(options, " ")).substr(0, 16);
  if (std::error_code absent; fs::file_size(kept, absent) > 0 && !absent) return kept;
  for (const fs::path& earlier : glob_paths(escape_pattern(job.folder) + "/probes-*")) {
    if (earlier != folder) fs::remove_all(earlier);
  }
  write_file(folder / "probe.s", source);
  std::set<std::string> left_out(job.step.objects.begin(), job.step.objects.end());
  for (const auto& archive : job.step.archives) left_out.insert(archive.first);
  Strings arguments;
  bool has_probe = false;
  for (const std::string& argument : job.action.arguments) {
    if (left_out.contains(argument)) {
      if (!std::exchange(has_probe, true)) arguments.push_back(folder / "probe.s");
    } else if (!argument.ends_with("-start-lib") && !argument.ends_with("-end-lib")) {
      arguments.push_back(argument);
    }
  }
  // These two refuse a version script that names what is not there.
  if (was_linked_by_lld_or_mold(ElfFile(job.library())))
    options.emplace_back("-Wl,--undefined-version");
  append(arguments, options);
  if (!run_link(runner, job, arguments, folder)) return {};
  fs::rename(folder / job.name(), kept);
  return kept;
}

}  // namespace

std::map<std::string, DynamicSymbol> probe_link(const Runner& runner, const LinkJob& job,
                                                const Questions& questions) {
  if (questions.empty()) return {};
  const fs::path path = link_probe_library(runner, job, questions, {});
  if (path.empty()) throw CannotGraft(refused::kProbeFails);
  const ElfFile probe(path);
  const Strings needed = ElfFile(job.library()).dynamic_strings(DT_NEEDED);
  for (const std::string& library : probe.dynamic_strings(DT_NEEDED)) {
    // Every process has the loader, which a first thread-local variable calls.
    if (!contains(needed, library) && !library.starts_with("ld-linux"))
      throw CannotGraft(refused::kNeedsLibrary, library);
  }
  std::map<std::string, DynamicSymbol> symbols = read_dynamic_symbols(probe);
  std::erase_if(symbols, [&](const auto& entry) { return !questions.contains(entry.first); });
  return symbols;
}

void require_provided(const Runner& runner, const LinkJob& job,
                      const std::map<std::string, DynamicSymbol>& imports) {
  Questions doubtful;
  for (const auto& [name, symbol] : imports) {
    // Only a definition gives a version, and Python has its own ready for any extension.
    if (!symbol.is_defined() && symbol.is_strong() && symbol.version.name.empty() &&
        !name.starts_with("Py") && !name.starts_with("_Py")) {
      doubtful[name] = ELF64_ST_TYPE(symbol.entry.st_info) == STT_TLS
                           ? Question::thread_local_reference
                           : Question::reference;
    }
  }
  if (doubtful.empty() || !link_probe_library(runner, job, doubtful, {"-Wl,-z,defs"}).empty())
    return;
  if (doubtful.size() > 1) throw NeedsBazel(refused::kLeavesUndefined);
  throw NeedsBazel(refused::kUndefined, describe_symbol(doubtful.begin()->first));
}

}  // namespace jaxstack
