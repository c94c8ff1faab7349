#pragma once

#include "test_support.h"
#include "tools/git.h"

namespace jaxstack {

// Thirty lines that all differ, with some of them replaced.
inline std::string numbered_lines(const std::map<int, std::string>& changed = {}) {
  std::string text;
  for (int i = 0; i < 30; ++i)
    text += (changed.contains(i) ? changed.at(i) : fmt::format("this is line {}", i)) + "\n";
  return text;
}

// Commits without a working tree. All have one author and time, so those with one subject are
// namesakes.
class TestRepository {
 public:
  TestRepository() { git.output({"init", "--quiet"}); }

  // An empty text deletes its file.
  std::string tree(const std::string& base, const Variables& texts,
                   const std::string& mode = "100644") const {
    FileVersions files;
    for (const auto& [path, text] : texts) {
      FileVersion& version = files[path];
      if (!text.empty()) version = {mode, trim(git.output({"hash-object", "-w", "--stdin"}, text))};
    }
    return git.with_files(base, files);
  }
  std::string commit(const std::string& parent, const std::string& subject, const Variables& texts,
                     const std::string& mode = "100644") const {
    return git.stand_in(tree(parent, texts, mode), {parent}, subject);
  }
  std::string start(const Variables& texts) const {
    const std::string empty = git.line({"hash-object", "-w", "-t", "tree", "/dev/null"});
    return git.stand_in(tree(empty, texts), {}, "Start");
  }
  std::string file(const std::string& commit, const std::string& path) const {
    return git.output({"cat-file", "blob", commit + ":" + path});
  }

  TempFolder folder;
  Runner runner;
  Git git{runner, folder.path()};
};

}  // namespace jaxstack
