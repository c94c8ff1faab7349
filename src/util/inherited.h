#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "util/file.h"

namespace jaxstack {

using Variables = std::map<std::string, std::string>;

// The variables that a command was given, which never change. Cheap to copy.
class Inherited {
 public:
  explicit Inherited(Variables all) : all_(std::make_shared<const Variables>(std::move(all))) {}
  // The only reader of the process's environment.
  static const Inherited& of_process();

  const Variables& all() const { return *all_; }
  // "" if it is not set.
  std::string get(const std::string& name) const {
    return all_->contains(name) ? all_->at(name) : "";
  }
  bool operator==(const Inherited& other) const { return *all_ == *other.all_; }
  // An absolute path for a program's name or path.
  std::optional<fs::path> find_program(const std::string& name) const;

 private:
  std::shared_ptr<const Variables> all_;
};

// The same on this search path.
std::optional<fs::path> find_program(const std::string& name, const std::string& search_path);

}  // namespace jaxstack
