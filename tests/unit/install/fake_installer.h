#pragma once

#include <functional>
#include <map>
#include <string>

#include "install/commit.h"
#include "util/hash.h"
#include "wheel/installed.h"

namespace jaxstack {

// A wheel's files, by path.
using WheelFiles = std::map<std::string, std::string>;

// Thrown in place of the write at which the process would be killed.
struct Killed {};

inline Record record_of(const WheelFiles& files) {
  Record record;
  for (const auto& [path, text] : files)
    record.emplace_back(RecordEntry{path, "", ""}).set_content(sha256(text), text.size());
  return record;
}

// As awkward as pip: it removes the old files one by one, writes each new one in two steps and
// RECORD last, and refuses to replace an install that has no RECORD.
inline void install_like_pip(const fs::path& site, const std::string& name, const WheelFiles& files,
                             const std::function<void()>& before_write) {
  for (const InstalledDistribution& old : InstalledDistribution::find(site, name)) {
    const Record record = old.record();
    if (record.empty()) throw Error("cannot uninstall " + name + ", which has no RECORD");
    for (const RecordEntry& entry : record) {
      before_write();
      fs::remove(site / entry.path);
    }
    before_write();
    fs::remove_all(old.info_folder());
  }
  const std::string info = std::find_if(files.begin(), files.end(), [](const auto& file) {
                             return file.first.ends_with("/WHEEL");
                           })->first;
  const fs::path record = site / fs::path(info).replace_filename("RECORD");
  for (const auto& [path, text] : files) {
    before_write();
    fs::create_directories((site / path).parent_path());
    const File file = File::create(site / path, 0644);
    before_write();
    file.write_at(0, text);
  }
  before_write();
  write_file(record, format_record(record_of(files)));
}

// The real writes, with that installer, and a kill before the write of a given number.
class MortalWriter : public EnvironmentWriter {
 public:
  MortalWriter(const Runner& runner, const Workspace& workspace, fs::path site, int fatal_write)
      : EnvironmentWriter(runner, workspace), site_(std::move(site)), writes_left_(fatal_write) {}

  // By the name that stands for the wheel's file.
  std::map<std::string, WheelFiles> wheels;

  void require(const std::string& /*wheel*/, const Strings& /*requirements*/) const override {}
  void install(const Strings& names) const override {
    for (const std::string& name : names)
      install_like_pip(site_, name, wheels.at(name), [this] { count(); });
  }
  void move_in(const fs::path& staged, const fs::path& target) const override {
    count();
    EnvironmentWriter::move_in(staged, target);
  }
  void remove(const fs::path& site, const Strings& paths) const override {
    for (const std::string& path : paths) {
      count();
      EnvironmentWriter::remove(site, {path});
    }
  }
  void save(const std::string& wheel, const Receipt& receipt) const override {
    count();
    EnvironmentWriter::save(wheel, receipt);
  }

 private:
  void count() const {
    if (--writes_left_ == 0) throw Killed();
  }

  fs::path site_;
  mutable int writes_left_;
};

}  // namespace jaxstack
