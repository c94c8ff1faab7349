#include "prebuilt/runtime_archives.h"

#include <set>

#include "util/hash.h"

namespace jaxstack {

std::vector<fs::path> extract_runtime_members(const Runner& runner, const CompileJob& job,
                                              const Strings& names, const fs::path& folder) {
  std::set<std::string> open(names.begin(), names.end());
  std::set<fs::path> members;
  if (!find_program("nm") || !find_program("ar")) return {};
  for (const std::string name :
       {"libc++.a", "libc++abi.a", "libstdc++.a", "libc_nonshared.a", "libgcc.a"}) {
    if (open.empty()) break;
    const fs::path archive =
        job.execution_root / trim(runner.query(job.command({"-print-file-name=" + name})).out);
    if (!fs::is_regular_file(archive)) continue;
    // The index comes first, with a line "SYMBOL in MEMBER" for each definition.
    const Command index = {
        {"nm", "--print-armap", "--undefined-only", archive}, {}, {{"LC_ALL", "C"}}};
    for (const std::string& line : split(runner.query(index).out, "\n")) {
      const Strings words = split(line, " ");
      if (words.size() != 3 || words[1] != "in" || open.erase(words[0]) == 0) continue;
      const fs::path file = folder / (sha256(file_signature(archive)).substr(0, 12) + "-" +
                                      fs::path(words[2]).stem().string() + ".o");
      if (members.insert(file).second && !fs::exists(file)) {
        write_file(file, runner.query_or_throw({{"ar", "p", archive, words[2]}},
                                               "cannot read " + archive.string()));
      }
    }
  }
  return {members.begin(), members.end()};
}

}  // namespace jaxstack
