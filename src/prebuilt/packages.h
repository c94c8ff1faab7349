#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "prebuilt/build_file.h"
#include "prebuilt/include_graph.h"

namespace jaxstack {

// The Bazel packages of the base's checkouts as they are on disk, read without Bazel.
class Packages {
 public:
  Packages(const Runner& runner, const std::vector<SourceBase>& checkouts)
      : runner_(runner), checkouts_(checkouts) {}

  // The BUILD file of the package that a file is in, if there is one.
  std::optional<CheckoutFile> build_file_of(const CheckoutFile& file) const;
  const std::vector<BuildStatement>& statements(const CheckoutFile& build_file);
  // The statements of its own package that may take a file.
  std::vector<const BuildStatement*> takers_of(const CheckoutFile& file, bool is_new = false);
  // The rule that a label in this BUILD file names, if it is in the same checkout.
  const BuildStatement* rule_for(const CheckoutFile& build_file, const std::string& label);

  // What other than a test may use a file, also through groups and programs that hold it, such as
  // "the genrule `version` in xla/BUILD"; "" if nothing does.
  std::string user_of(const CheckoutFile& file, bool is_new = false);
  // The same for a target of the package that has this BUILD file.
  std::string user_of_target(const CheckoutFile& build_file, const std::string& name,
                             bool is_new = false);

 private:
  fs::path on_disk(const CheckoutFile& file) const {
    return checkouts_[file.checkout].source.path / file.path;
  }
  const std::map<CheckoutFile, std::string>& bazel_files();

  const Runner& runner_;
  const std::vector<SourceBase>& checkouts_;
  std::map<CheckoutFile, std::vector<BuildStatement>> statements_;
  std::optional<std::map<CheckoutFile, std::string>> bazel_files_;  // With their texts.
};

}  // namespace jaxstack
