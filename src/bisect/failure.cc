// Two runs fail in the same way if they end alike and their output names the same trouble. The
// output is read for the most telling of these that it has:
//
//   1. after a crash, the fatal message and the test that was running;
//   2. the failed tests, each with its exception;
//   3. the last Python exception;
//   4. the last line that is no warning.
//
// An exception is its type and the first line of its message. Frames do not count, since the code
// between two commits moves. An assertion says too little by itself, so the statement of the script
// or test that led to it is added. Whatever may be a value is masked in all of them.
//
// Where this errs it should rather split one failure than join two: a search then ends with a
// range of commits, and not with a wrong one.

#include "bisect/failure.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <utility>

#include "process/runner.h"

namespace jaxstack {
namespace {

bool is_digit_character(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

// Without colours, and without the ends of lines that hold whole arrays.
Strings printed_lines(std::string_view output) {
  constexpr std::size_t kLongestLine = 2000;
  Strings lines;
  for (const std::string& line : split(without_bom(output), "\r\n")) {
    std::string plain;
    for (std::size_t i = 0; i < line.size() && plain.size() < kLongestLine; ++i) {
      if (line.compare(i, 2, "\x1b[") != 0) {
        plain += line[i];
      } else {
        i = std::min(line.find_first_not_of("0123456789;?", i + 2), line.size());
      }
    }
    plain.erase(plain.find_last_not_of(" \t") + 1);
    if (!plain.empty()) lines.push_back(std::move(plain));
  }
  return lines;
}

// A number, an address, a hash, a path, or a part of a date.
bool is_changing_word(const std::string& word) {
  static const Strings names = split(
      "nan inf infinity Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov "
      "Dec AM PM ns us ms s NaN Inf",
      " ");
  return std::any_of(word.begin(), word.end(), is_digit_character) || contains(word, "/") ||
         contains(names, word) || (word.starts_with("tmp") && word.size() > 8) ||
         (word.size() > 6 && word.find_first_not_of("abcdef") == std::string::npos);
}

// The first words, without values and brackets, so that an array may have any length.
std::string masked(std::string_view text) {
  constexpr std::size_t kMostWords = 40;
  Strings words;
  for (std::string word : split(text, " \t,;:=()[]{}<>'\"`|%")) {
    word.erase(0, word.find_first_not_of("+-."));
    word.erase(word.find_last_not_of("+-.") + 1);
    if (!word.empty() && !is_changing_word(word)) words.push_back(std::move(word));
    if (words.size() == kMostWords) break;
  }
  return join(words, " ");
}

std::string first_word(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of(": ")));
}

// An exception as Python or pytest prints it.
struct Raised {
  std::string line;   // "Type: message", or pytest's "assert ...".
  std::string place;  // The statement of the script or test.

  // Libraries move their exceptions between modules.
  std::string type() const {
    const std::string name = first_word(line);
    return name == "assert" ? "AssertionError" : name.substr(name.rfind('.') + 1);
  }

  std::string key() const {
    std::string message = trim(line.substr(std::min(first_word(line).size() + 1, line.size())));
    // pytest fills in the values.
    if (line.starts_with("assert ") || message.starts_with("assert ")) message.clear();
    const bool needs_place = message.empty() || type() == "AssertionError";
    return fmt::format("{}: {} at {}", type(), masked(message), needs_place ? place : "");
  }
};

// The frames of a Python traceback, outermost first.
class TracebackFrames {
 public:
  bool is_open() const { return is_open_; }
  const std::string& place() const { return place_; }

  // Takes the line if it belongs to the frames.
  bool take(const std::string& line) {
    constexpr std::string_view kStart = "  File \"";
    const std::size_t quote = line.rfind("\", line ");
    if (!line.starts_with(kStart) || quote == std::string::npos) {
      if (!is_open_ || !line.starts_with(' ')) return false;
      if (std::exchange(wants_statement_, false)) place_ = masked(line);
      return true;
    }
    is_open_ = true;
    const std::string file = line.substr(kStart.size(), quote - kStart.size());
    if (script_.empty() && !file.starts_with("<frozen ")) script_ = file;
    wants_statement_ = file == script_;
    // The text of `python -c` is not shown, but neither does it change.
    if (wants_statement_) place_ = file.starts_with('<') ? line.substr(quote) : "";
    return true;
  }

 private:
  bool is_open_ = false;
  bool wants_statement_ = false;
  std::string script_;
  std::string place_;
};

// The test whose report starts here, by pytest's "___ NAME ___" or unittest's "FAIL: NAME (CLASS)".
std::string reported_test(const std::string& line, const std::string& before) {
  if (line.starts_with('_') && line.ends_with('_')) {
    const std::size_t start = line.find_first_not_of('_');
    const std::size_t end = line.find_last_not_of('_');
    if (line.find_first_not_of("_ ") != std::string::npos && line[start] == ' ' && line[end] == ' ')
      return trim(line.substr(start, end - start));
  }
  const bool follows_rule = before.size() > 8 && before.find_first_not_of('=') == std::string::npos;
  return follows_rule && (line.starts_with("FAIL: ") || line.starts_with("ERROR: "))
             ? line.substr(line.find(' ') + 1)
             : "";
}

// The last exception of each reported test, and under "" the last one outside any.
std::map<std::string, Raised> read_exceptions(const Strings& lines) {
  std::map<std::string, Raised> found;
  std::string test;
  std::string statement;    // The first that pytest marks in this test's report.
  bool is_aside = false;    // In what a test printed.
  bool is_ignored = false;  // In an exception of a destructor or another thread.
  TracebackFrames frames;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    const std::string& before = lines[i == 0 ? 0 : i - 1];
    if (std::string name = reported_test(line, before); !name.empty()) {
      test = std::move(name);
      statement.clear();
      is_aside = false;
      frames = {};
    }
    if (!test.empty() && (matches_any({"-*- Captured *", "=* * =*"}, line))) is_aside = true;
    if (is_aside || frames.take(line)) continue;
    if (line.starts_with("Exception ignored ") || line.starts_with("Exception in thread "))
      is_ignored = true;
    if (line.starts_with("> ") && statement.empty()) statement = masked(line);
    const bool is_pytest_s = !test.empty() && line.starts_with("E  ") && !before.starts_with("E ");
    if (!is_pytest_s && !frames.is_open()) continue;
    Raised raised = {trim(line.substr(is_pytest_s ? 1 : 0)),
                     is_pytest_s ? statement : frames.place()};
    frames = {};
    // NumPy's messages start with an empty line.
    if (raised.line.ends_with(':') && i + 1 < lines.size())
      raised.line += " " + trim(lines[i + 1].substr(is_pytest_s ? 1 : 0));
    if (!std::exchange(is_ignored, false)) found[test] = std::move(raised);
  }
  return found;
}

// By the summaries of pytest, `jaxstack test`, GoogleTest and Bazel.
std::vector<Symptom> listed_tests(const Strings& lines) {
  std::vector<Symptom> tests;
  for (const std::string& line : lines) {
    if (!contains(line, "FAILED") && !line.starts_with("ERROR ")) continue;
    const Strings words = split(line, " ,");
    if (matches_any({"FAILED *.py*", "ERROR *.py*"}, line)) {
      // The terminal's width cuts the message short.
      const std::size_t dash = std::min(line.find(" - "), line.size());
      const std::string type = Raised{line.substr(std::min(dash + 3, line.size())), ""}.type();
      const std::string id = line.substr(0, dash);
      const std::size_t folder = id.rfind('/', id.find("::"));
      tests.push_back(
          {id.substr(folder == std::string::npos ? id.find(' ') + 1 : folder + 1) + " " + type,
           line.substr(line.find(' ') + 1)});
    } else if (line.starts_with("[  FAILED  ] ") && words.size() > 3 && contains(words[3], ".")) {
      tests.push_back({words[3], words[3]});
    } else if (matches_any({"//* FAILED *", "@* FAILED *"}, line)) {
      tests.push_back({words[0], words[0]});
    }
  }
  return tests;
}

// What native code says before it ends the process.
std::optional<Symptom> fatal_message(const Strings& lines) {
  static const Strings patterns = {
      "F[0-9][0-9][0-9][0-9] *] *", "[0-9]*: F *] *",           "LLVM ERROR: *",
      "terminate called *",         "*: Assertion `*' failed.", "SUMMARY: *Sanitizer: *",
      "Fatal Python error: *"};
  const auto line = std::find_if(lines.begin(), lines.end(), [](const std::string& each) {
    return matches_any(patterns, each);
  });
  if (line == lines.end()) return std::nullopt;
  std::string text = *line;
  if (matches_any({patterns[0], patterns[1]}, text)) text.erase(0, text.find("] ") + 2);
  if (const std::size_t at = text.find(": Assertion `"); at != std::string::npos)
    text.erase(0, at + 2);
  if (line + 1 != lines.end() && line[1].starts_with("  what():")) text += line[1].substr(1);
  // Python's faulthandler lists the frames.
  const auto frame = std::find_if(line, lines.end(), [](const std::string& each) {
    return matches_any({"  File \"*\", line *[0-9] in test*"}, each);
  });
  const std::string test = frame == lines.end() ? "" : frame->substr(frame->rfind(" in "));
  return Symptom{masked(text) + test, text + test};
}

// A warning comes and goes with the commits, and what is indented belongs to an earlier line.
bool is_remark(const std::string& line) {
  return line.starts_with(' ') || line.starts_with('\t') || contains(lower(line), "warning") ||
         matches_any({"[IWE][0-9][0-9][0-9][0-9] *] *", "[0-9]*: [IWE] *] *", "INFO*", "DEBUG*"},
                     line) ||
         masked(line).empty();
}

std::vector<Symptom> read_symptoms(int status, const Strings& lines) {
  if (const std::optional<Symptom> fatal = fatal_message(lines); fatal && status > 128)
    return {*fatal};
  // What came last before a kill is a matter of buffers and timing.
  if (status > 128 || status == Failure::kTimedOut) return {};
  const std::map<std::string, Raised> exceptions = read_exceptions(lines);
  std::vector<Symptom> tests;
  for (const auto& [test, raised] : exceptions) {
    if (!test.empty()) tests.push_back({test + " " + raised.key(), test + ": " + raised.line});
  }
  if (tests.empty()) tests = listed_tests(lines);
  if (!tests.empty()) return tests;
  // A shell or a sanitizer has turned the crash into a status.
  if (const std::optional<Symptom> fatal = fatal_message(lines)) return {*fatal};
  if (exceptions.contains("")) return {{exceptions.at("").key(), exceptions.at("").line}};
  const auto last = std::find_if_not(lines.rbegin(), lines.rend(), is_remark);
  if (last == lines.rend()) return {};
  return {{masked(*last), *last}};
}

}  // namespace

Failure Failure::read(int status, std::string_view output) {
  constexpr std::size_t kLongestText = 160;
  Failure failure = {status, {}};
  std::map<std::string, bool> seen;
  for (Symptom& symptom : read_symptoms(status, printed_lines(output))) {
    // Keys are kept as JSON, which would change bytes that are not UTF-8.
    std::replace_if(
        symptom.key.begin(), symptom.key.end(), [](char c) { return (c & 0x80) != 0; }, '?');
    if (symptom.text.size() > kLongestText)
      symptom.text = symptom.text.substr(0, kLongestText) + "...";
    if (!std::exchange(seen[symptom.key], true)) failure.symptoms.push_back(std::move(symptom));
  }
  return failure;
}

bool Failure::is_like(const Failure& other) const {
  return status == other.status &&
         (symptoms.empty() ? other.symptoms.empty() : beyond(other).size() < symptoms.size());
}

Strings Failure::beyond(const Failure& other) const {
  Strings texts;
  for (const Symptom& symptom : symptoms) {
    if (std::none_of(other.symptoms.begin(), other.symptoms.end(),
                     [&](const Symptom& theirs) { return theirs.key == symptom.key; }))
      texts.push_back(symptom.text);
  }
  return texts;
}

std::string Failure::describe() const {
  const std::string ending = status == kTimedOut ? "it ran out of time" : describe_status(status);
  return symptoms.empty() ? ending : ending + ": " + summarize(beyond({}), 2);
}

}  // namespace jaxstack
