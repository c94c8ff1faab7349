#include "prebuilt/command_database.h"

#include "hot/steps.h"
#include "prebuilt/file_kinds.h"
#include "util/hash.h"
#include "util/shell.h"

namespace jaxstack {
namespace {

Error damaged_database(const fs::path& file, const std::string& why) {
  return Error(fmt::format("{} is not a usable compilation database: {}", file.string(), why),
               "make it again, or set `prebuilt.compile_commands` to another");
}

std::string index_key(const fs::path& file) {
  return fmt::format("\n{:x} ", crc64(file.filename().string()));
}

// Finds the entries and their files. A JSON library would also decode every command, which is
// nearly all of the text, and would not say where an entry is.
class DatabaseScanner {
 public:
  DatabaseScanner(std::string_view text, const fs::path& file)
      : text_(text), file_(file), at_(text.size() - without_bom(text).size()) {}

  std::string index() {
    std::string lines;
    if (!take('[')) throw damaged_database(file_, "it is not a JSON list");
    if (!take(']')) {
      do {
        lines += entry();
      } while (take(','));
      expect(']');
    }
    skip_space();
    if (at_ < text_.size()) throw fault("text follows its end");
    return lines + "\n";
  }

 private:
  Error fault(const std::string& why) const {
    if (at_ >= text_.size()) return damaged_database(file_, "it is cut short");
    const std::string_view before = text_.substr(0, at_);
    return damaged_database(file_, fmt::format("{} in line {}", why,
                                               std::count(before.begin(), before.end(), '\n') + 1));
  }
  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }
  bool take(char sign) {
    skip_space();
    const bool is_there = at_ < text_.size() && text_[at_] == sign;
    at_ += is_there ? 1 : 0;
    return is_there;
  }
  void expect(char sign) {
    if (!take(sign)) throw fault(fmt::format("`{}` is missing", sign));
  }

  // With its quotes.
  std::string_view string() {
    expect('"');
    const std::size_t begin = at_ - 1;
    for (bool is_escaped = true; is_escaped; ++at_) {
      at_ = text_.find('"', at_);
      if (at_ == std::string::npos) throw fault("");
      is_escaped = (at_ - text_.find_last_not_of('\\', at_ - 1)) % 2 == 0;
    }
    return text_.substr(begin, at_ - begin);
  }
  std::string decoded_string() {
    const Json value = Json::parse(string(), nullptr, false);
    if (!value.is_string()) throw fault("a string is not valid JSON");
    return value;
  }

  void skip_value() {
    for (std::size_t depth = 0; at_ < text_.size();) {
      const char sign = text_[at_];
      if (sign == '"') {
        string();
        continue;
      }
      if (depth == 0 && (sign == ',' || sign == '}' || sign == ']')) return;
      if (sign == '[' || sign == '{') ++depth;
      if (sign == ']' || sign == '}') --depth;
      ++at_;
    }
  }

  std::string entry() {
    expect('{');
    const std::size_t begin = at_ - 1;
    fs::path source;
    fs::path directory;
    do {
      const std::string_view key = string();
      expect(':');
      if (key == R"("file")") {
        source = decoded_string();
      } else if (key == R"("directory")") {
        directory = decoded_string();
      } else {
        skip_value();
      }
    } while (take(','));
    expect('}');
    if (source.empty()) throw fault("an entry without `file` ends");
    const std::string place = fmt::format("{} {}", begin, at_ - begin);
    source = file_.parent_path() / directory / source;
    std::error_code missing;
    const fs::path real = fs::is_symlink(source, missing) ? fs::canonical(source, missing) : source;
    return index_key(missing ? source : real) + place + " " + to_line(source);
  }

  std::string_view text_;
  const fs::path& file_;
  std::size_t at_;
};

Strings with_response_files(Strings words, const fs::path& directory, const fs::path& database) {
  constexpr int kMostFiles = 100;
  int files = 0;
  for (auto word = words.begin(); word != words.end();) {
    if (!word->starts_with('@')) {
      ++word;
      continue;
    }
    const fs::path path = directory / word->substr(1);
    const std::optional<std::string> text = read_file_if_present(path);
    const std::optional<Strings> inner = text ? shell_split(plain_text(*text)) : std::nullopt;
    if (!inner || ++files > kMostFiles) {
      throw damaged_database(database, fmt::format("its response file {} {}", path.string(),
                                                   !text    ? "is missing"
                                                   : !inner ? "leaves a quote open"
                                                            : "names itself"));
    }
    word = words.insert(words.erase(word), inner->begin(), inner->end());
  }
  return words;
}

// Without what only starts the compiler, since a graft's compiles are not worth sharing.
ActionCommand without_launchers(const Strings& words) {
  ActionCommand action;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    const std::size_t sign = word->find_first_of("=/");
    if (sign != std::string::npos && (*word)[sign] == '=') {
      action.env[word->substr(0, sign)] = word->substr(sign + 1);
    } else if (!is_named(*word, {"env", "ccache", "sccache", "distcc", "icecc", "buildcache"})) {
      break;
    }
  }
  action.arguments.assign(word, words.end());
  return action;
}

bool is_same_file(const fs::path& path, const fs::path& real) {
  std::error_code missing;
  return fs::canonical(path, missing) == real;
}

// In the shape of Bazel's: no output is named, and `-c SOURCE` is last.
Strings with_source_last(const Strings& words, const fs::path& directory, const fs::path& real,
                         std::string source) {
  const Strings outputs = {"-o", "--output", "-MF", "-MT", "-MQ", "-MJ", "--serialize-diagnostics"};
  const Strings with_values = {"-include", "-imacros", "-X*", "-mllvm", "-[DUI]", "-dumpbase*"};
  const Strings dropped = {"-c",   "--",        "-M",  "-MM",        "-M[DPG]",
                           "-MMD", "-M[FTQJ]*", "-o*", "--output=*", "-Wp,-M*"};
  Strings kept = {words.at(0)};
  for (std::size_t i = 1; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (contains(outputs, word)) {
      ++i;
    } else if (i + 1 < words.size() && matches_any(with_values, word)) {
      append(kept, {word, words[++i]});
    } else if (!word.starts_with('-') && is_same_file(directory / word, real)) {
      // `__FILE__` is spelt as in the command.
      source = word;
    } else if (word.starts_with('-') ? !matches_any(dropped, word) : !is_compiled_source(word)) {
      kept.push_back(word);
    }
  }
  append(kept, {"-c", source});
  return kept;
}

}  // namespace

void CommandDatabase::open() {
  if (text_) return;
  if (!fs::is_regular_file(file_)) {
    throw Error("prebuilt.compile_commands: there is no file " + file_.string(),
                "make that database, or unset the setting so that Bazel gives the commands");
  }
  const std::string signature = file_signature(file_);
  auto text = std::make_unique<MappedFile>(file_);
  index_ = cache_.get("prebuilt-database", {file_.string(), signature}, [&] {
    std::string index = DatabaseScanner(text->bytes(), file_).index();
    text->release();
    if (file_signature(file_) != signature)
      throw Error(file_.string() + " changed while it was read", "try again");
    return index;
  });
  text_ = std::move(text);
}

std::optional<CompileJob> CommandDatabase::job_at(std::size_t offset, std::size_t size,
                                                  const fs::path& source) const {
  const auto fault = [&](const std::string& why) {
    return damaged_database(file_,
                            fmt::format("the entry for {} {}", source.filename().string(), why));
  };
  const Json entry = Json::parse(text_->text(offset, size), nullptr, false);
  if (!entry.is_object()) throw fault("is not valid JSON");
  const fs::path directory = file_.parent_path() / entry.value("directory", "");
  const std::string file = entry.at("file");
  if (!fs::is_directory(directory) && fs::path(file).is_relative() &&
      source.string().ends_with(fs::path(file).lexically_normal().string()))
    throw fault("runs in " + directory.string() + ", which is no folder");
  if (!is_same_file(directory / file, source)) return std::nullopt;
  if (!fs::is_directory(directory))
    throw fault("runs in " + directory.string() + ", which is no folder");

  std::optional<Strings> words;
  const Json arguments = entry.value("arguments", Json());
  if (arguments.is_array() && std::all_of(arguments.begin(), arguments.end(),
                                          [](const Json& word) { return word.is_string(); })) {
    words = arguments.get<Strings>();
  } else if (const Json command = entry.value("command", Json()); command.is_string()) {
    words = shell_split(command.get<std::string>());
    if (!words) throw fault("leaves a quote open");
  }
  ActionCommand action =
      without_launchers(with_response_files(words.value_or(Strings()), directory, file_));
  if (action.arguments.empty()) throw fault("has neither `arguments` nor a `command`");

  // A link is kept, since a compiler's name tells it the language.
  std::string& compiler = action.arguments[0];
  const std::optional<fs::path> program = Inherited::of_process().find_program(
      contains(compiler, "/") ? (directory / compiler).string() : compiler);
  if (!program) {
    throw Error(fmt::format("{} compiles {} with `{}`, and there is no such program",
                            file_.string(), source.filename().string(), compiler),
                "install it, or put its folder on PATH");
  }
  compiler = *program;
  if (fs::canonical(*program).filename() == "ccache") action.env["CCACHE_DISABLE"] = "1";
  action.arguments = with_source_last(action.arguments, directory, source, file);
  return release_job(with_inherited(std::move(action),
                                    {"HOME", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH",
                                     "COMPILER_PATH", "GCC_EXEC_PREFIX"},
                                    {}),
                     fs::canonical(directory));
}

std::vector<fs::path> CommandDatabase::listed_sources() {
  open();
  std::vector<fs::path> sources;
  for (const std::string& line : split(index_, "\n")) {
    std::error_code missing;
    const fs::path real =
        fs::canonical(Json::parse(line.substr(line.find('"'))).get<std::string>(), missing);
    if (!missing) sources.push_back(real);
  }
  return sources;
}

CompileCommands::Jobs CommandDatabase::jobs_for(const WheelRecipe& /*wheel*/,
                                                const std::vector<fs::path>& sources) {
  open();
  Jobs jobs;
  for (const fs::path& source : sources) {
    const std::string key = index_key(source);
    for (std::size_t at = index_.find(key); at != std::string::npos; at = index_.find(key, at)) {
      at += key.size();
      const Strings place = split(index_.substr(at, index_.find('\n', at) - at), " ");
      if (auto job = job_at(std::stoull(place.at(0)), std::stoull(place.at(1)), source))
        add_distinct(jobs[source], std::move(*job));
    }
  }
  return jobs;
}

}  // namespace jaxstack
