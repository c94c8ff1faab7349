#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "prebuilt/commands.h"
#include "util/byte_source.h"

namespace jaxstack {

// The commands of a JSON compilation database, the same for every wheel.
class CommandDatabase : public CompileCommands {
 public:
  // The cache keeps where each file's entries are.
  CommandDatabase(fs::path file, AnswerCache cache)
      : file_(std::move(file)), cache_(std::move(cache)) {}

  Jobs jobs_for(const WheelRecipe& wheel, const std::vector<fs::path>& sources) override;
  // A database does not say where its headers are from.
  bool provides(const fs::path& /*file*/) const override { return false; }
  bool builds(const WheelRecipe& wheel, const fs::path& source) override {
    return !jobs_for(wheel, {source}).empty();
  }
  bool is_listed() const override { return true; }
  std::vector<fs::path> listed_sources() override;

 private:
  void open();
  std::optional<CompileJob> job_at(std::size_t offset, std::size_t size,
                                   const fs::path& source) const;

  fs::path file_;
  AnswerCache cache_;
  std::unique_ptr<MappedFile> text_;
  std::string index_;  // A line for each entry: a checksum of its file's name, offset, size, and
                       // the file in JSON.
};

}  // namespace jaxstack
