#pragma once

#include <cstdint>
#include <functional>
#include <istream>
#include <string>
#include <vector>

#include "process/runner.h"

namespace jaxstack {

// What an action runs in the execution root, with its parameter files put in.
struct ActionCommand {
  Strings arguments;
  Variables env;  // Without what it inherits from the user's shell.
};

// The answer of `aquery --output=jsonproto --include_param_files`.
struct ActionGraph {
  using Id = std::uint32_t;

  struct Node {
    std::string mnemonic;
    std::vector<Id> input_sets;
    std::vector<Id> outputs;
    Id primary_output = 0;
    std::uint64_t command = 0;  // What `keep` returned for it.
    Id target = 0;
  };

  struct FileSet {
    std::vector<Id> files;
    std::vector<Id> sets;
  };

  using Keeper = std::function<std::uint64_t(const std::string& mnemonic, const ActionCommand&)>;

  // XLA's commands are hundreds of megabytes, so each is handed to `keep` as soon as it is read.
  // Texts have the bytes that Bazel wrote, which need not be UTF-8.
  static ActionGraph read(std::istream& answer, const Keeper& keep);

  // Each of an action's inputs once. Sets that `seen` marks are left out, and the others marked.
  std::vector<Id> inputs_of(const Node& action, std::vector<bool>& seen) const;
  std::vector<Id> inputs_of(const Node& action) const;

  std::vector<Node> actions;
  Strings paths;  // By a file's id, from the execution root.
  std::vector<FileSet> sets;
  Strings labels;  // By a target's id.
};

}  // namespace jaxstack
