// Secrets are found by their place in a word: a URL's login, a header's value, the value of a name
// such as API_KEY, or a token with a well-known start. Those rules suit options and variables, and
// would maul a compiler's messages or a test's name. So free text is only searched for what the
// rules have found elsewhere: beside its name, or anywhere if it is too odd to be there by chance.

#include "util/secrets.h"

#include <fstream>
#include <mutex>
#include <shared_mutex>

#include "util/file.h"
#include "util/hash.h"
#include "util/shell.h"
#include "util/user_file.h"

namespace jaxstack {
namespace {

constexpr std::string_view kSealStart = "<secret:";
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool is_in_name(char c) { return is_letter_or_digit(c) || c == '_' || c == '-' || c == '.'; }

bool has_any(std::string_view text, int (*is_kind)(int)) {
  return std::any_of(text.begin(), text.end(), [&](unsigned char c) { return is_kind(c) != 0; });
}

// `in_url` is for a parameter of a query, where a short name is enough.
bool is_secret_name(std::string_view name, bool in_url = false) {
  static const Strings about_a_secret = {"file",    "path",     "dir",  "helper", "url",
                                         "uri",     "name",     "user", "type",   "scopes",
                                         "timeout", "duration", "stdin"};
  const Strings parts = split(lower(name), "_-.");
  if (parts.empty() || contains(about_a_secret, parts.back())) return false;
  for (const std::string& part : parts) {
    for (const char* ending : {"token", "secret", "password", "passwd", "passphrase", "credential",
                               "credentials", "apikey", "accesskey", "authorization"}) {
      if (part.ends_with(ending)) return true;
    }
  }
  // XLA's flags end in "pass" too, and JAX's programs speak of keys.
  const bool is_variable = parts.size() > 1 && !has_any(name, std::islower);
  const bool is_api = parts.size() > 1 && contains(Strings{"api", "access", "private", "license"},
                                                   parts[parts.size() - 2]);
  return (in_url || is_variable || is_api) &&
         contains(Strings{"key", "auth", "pat", "pass", "pwd", "cookie", "sig", "signature"},
                  parts.back());
}

// A switch, a small number, a file or a label, or what already stands for a secret.
bool is_plainly_no_secret(const std::string& value) {
  if (value.empty() || (value.size() < 5 && value.find_first_not_of("0123456789") == kNowhere) ||
      matches_any({"true", "false", "yes", "no", "on", "off", "none", "--*", "//*", "@*//*", "./*",
                   "../*", "~/*", "%workspace%*", "<secret*", "$[({]*"},
                  lower(value)))
    return true;
  // A key in base64 may start with a slash.
  std::error_code ignored;
  return value[0] == '/' && fs::exists(value.substr(0, value.find('/', 1)), ignored);
}

// Where each URL's login is, as an offset and a length.
std::vector<std::pair<std::size_t, std::size_t>> logins_in(std::string_view text) {
  std::vector<std::pair<std::size_t, std::size_t>> logins;
  for (std::size_t at = 0; (at = text.find("://", at)) != kNowhere;) {
    const bool is_ssh = text.substr(0, at).ends_with("ssh");
    at += 3;
    const std::string_view authority = text.substr(at, text.find_first_of("/ \t\r\n\"'", at) - at);
    const std::size_t length = authority.rfind('@');
    // Elsewhere, a token may stand in the place of the user's name.
    if (length != kNowhere && length > 0 && !authority.starts_with('<') &&
        (!is_ssh || contains(authority.substr(0, length), ":")))
      logins.emplace_back(at, length);
  }
  return logins;
}

void find_logins(const std::string& word, std::vector<Secret>& found) {
  for (const auto& [start, length] : logins_in(word)) {
    const std::string login = word.substr(start, length);
    found.push_back({login, "", contains(login, ":") || login.size() >= 16});
  }
}

void find_tokens(const std::string& word, std::vector<Secret>& found) {
  static const Strings starts = {"gh[pousr]_*", "github_pat_*", "glpat-*",  "hf_*",   "xox?-*",
                                 "pypi-*",      "sk-*",         "A[KS]IA*", "ya29.*", "eyJ*"};
  constexpr std::size_t kShortest = 20;
  for (auto start = word.begin(); start != word.end();) {
    const auto end = std::find_if_not(start, word.end(), is_in_name);
    if (const std::string run(start, end);
        run.size() >= kShortest && has_any(run, std::isupper) && matches_any(starts, run))
      found.push_back({run, ""});
    start = end == word.end() ? end : end + 1;
  }
}

// "Name=value" or "Name: value".
void add_header(const std::string& header, std::vector<Secret>& found) {
  const std::size_t end = header.find_first_of("=:");
  const std::string name = header.substr(0, end);
  if (end == kNowhere || name.empty() || !std::all_of(name.begin(), name.end(), is_in_name)) return;
  const std::string value = trim(header.substr(end + 1));
  if (!value.empty() && !matches_any({"<secret*", "$[({]*"}, value))
    found.push_back({value, name, is_secret_name(name, true)});
}

void find_assignments(const std::string& word, std::vector<Secret>& found) {
  for (std::size_t equals = 0; (equals = word.find('=', equals + 1)) != kNowhere;) {
    std::size_t start = equals;
    while (start > 0 && is_in_name(word[start - 1])) --start;
    const std::string name = word.substr(start, equals - start);
    const bool in_url = start > 0 && (word[start - 1] == '?' || word[start - 1] == '&');
    const bool is_header = lower(name).ends_with("header") || lower(name).ends_with("headers");
    if (!is_header && !is_secret_name(name, in_url)) continue;
    // A word with a space may be a list of flags, or a program's text.
    const bool follows_space = word.find_first_of(" \n") < start;
    if (follows_space && !in_url && !name.starts_with('-')) continue;
    const std::size_t end = in_url ? word.find_first_of("&# \n", equals)
                                   : std::min(word.find(" -", equals), word.find('\n', equals));
    const std::string value = word.substr(equals + 1, end - equals - 1);
    if (is_header) {
      add_header(value, found);
    } else if (!is_plainly_no_secret(value)) {
      found.push_back({value, name});
    }
    equals = std::min(end, word.size());
  }
}

// Whether the next word may be its value.
bool is_lone_flag(const std::string& word) { return word.starts_with('-') && !contains(word, "="); }

// What the process has learnt.
class KnownSecrets {
 public:
  struct Entry {
    Secret secret;
    std::string seal;
    std::string expression;
    bool gives_value = false;  // Whether the expression does, and not only asks for it.
  };
  using Replacer = std::function<std::string(const Entry&)>;

  static KnownSecrets& of_process() {
    static KnownSecrets known;
    return known;
  }

  void add(Entry entry) {
    const std::unique_lock lock(mutex_);
    for (Entry& other : entries_) {
      if (other.secret.value != entry.secret.value) continue;
      const Entry& better = other.gives_value || !entry.gives_value ? other : entry;
      entry.expression = other.expression = std::string(better.expression);
      entry.gives_value = other.gives_value = better.gives_value;
      if (other.secret == entry.secret) return;
    }
    entries_.push_back(std::move(entry));
  }

  bool is_empty() const {
    const std::shared_lock lock(mutex_);
    return entries_.empty();
  }

  // The text with `for_secret` of each secret, and `for_rest` of each piece between them.
  template <typename ForRest>
  std::string replace(std::string_view text, const std::string& name, const Replacer& for_secret,
                      const ForRest& for_rest) const {
    const std::shared_lock lock(mutex_);
    std::map<std::size_t, const Entry*> places;
    for (const Entry& entry : entries_) {
      const std::string& value = entry.secret.value;
      for (std::size_t at = 0; (at = text.find(value, at)) != kNowhere; at += value.size()) {
        const bool is_named = !name.empty() && name == entry.secret.name && text == value;
        if (!is_named && !is_meant(entry.secret, text, at)) continue;
        const Entry*& longest = places[at];
        if (longest == nullptr || longest->secret.value.size() < value.size()) longest = &entry;
      }
    }
    std::string result;
    std::size_t done = 0;
    for (const auto& [at, entry] : places) {
      if (at < done) continue;
      if (at > done) result += for_rest(text.substr(done, at - done));
      result += for_secret(*entry);
      done = at + entry->secret.value.size();
    }
    if (done < text.size() || done == 0) result += for_rest(text.substr(done));
    return result;
  }

  std::string unseal(std::string text) const {
    const std::shared_lock lock(mutex_);
    for (const Entry& entry : entries_)
      text = replace_all(std::move(text), entry.seal, entry.secret.value);
    return text;
  }

 private:
  // Whether the value at that place is the secret, and no part of some other word.
  static bool is_meant(const Secret& secret, std::string_view text, std::size_t at) {
    const std::string& value = secret.value;
    const std::string_view after = text.substr(at + value.size());
    std::string_view before = text.substr(0, at);
    if (!after.empty() && is_letter_or_digit(after[0])) return false;
    if (before.ends_with("://") && after.starts_with('@')) return true;
    const bool is_word = std::all_of(value.begin(), value.end(),
                                     [](unsigned char c) { return std::islower(c) != 0; });
    if (secret.is_certain && value.size() >= (is_word ? 16 : 8)) return true;
    const std::size_t name_end = before.find_last_not_of("=:, \n'\"") + 1;
    return !secret.name.empty() && name_end < before.size() &&
           before.substr(0, name_end).ends_with(secret.name);
  }

  mutable std::shared_mutex mutex_;
  std::vector<Entry> entries_;
};

std::string as_it_is(std::string_view text) { return std::string(text); }

// A variable for the user to set. Unset, it stops a shell with that message.
std::string asking_expression(const Secret& secret, std::string place) {
  std::string variable = upper(secret.name);
  std::replace_if(
      variable.begin(), variable.end(), [](char c) { return !is_letter_or_digit(c); }, '_');
  variable.erase(0, variable.find_first_not_of("_0123456789"));
  std::erase_if(place, [](char c) { return !is_in_name(c) && c != ' ' && c != '/'; });
  return fmt::format("${{{}:?the secret in {}}}", variable.empty() ? "SECRET" : variable, place);
}

}  // namespace

std::vector<Secret> find_secrets(const Strings& words) {
  std::vector<Secret> found;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string flag = i > 0 && is_lone_flag(words[i - 1]) ? words[i - 1] : "";
    const std::size_t before = found.size();
    if (flag == "-H") add_header(word, found);
    if (!flag.empty() && !word.starts_with('-'))
      find_assignments(fmt::format("{}={}", flag, word), found);
    if (found.size() == before) find_assignments(word, found);
    find_logins(word, found);
    if (found.size() == before) find_tokens(word, found);
  }
  return found;
}

std::vector<Secret> find_secret_variables(const Strings& assignments) {
  static const Strings harmless_names = {
      "CC",       "CXX",       "*FLAGS",     "*PATH",  "*_DIR",  "*_ROOT",  "*_HOME", "*VERSION*",
      "*_COMMIT", "*_TARGETS", "LANG",       "LC_*",   "TZ",     "BAZEL_*", "TF_*",   "JAX*",
      "XLA_*",    "ML_*",      "HERMETIC_*", "ROCM_*", "CUDA_*", "WHEEL_*"};
  std::vector<Secret> found;
  for (const std::string& assignment : assignments) {
    const std::vector<Secret> certain = find_secrets({assignment});
    found.insert(found.end(), certain.begin(), certain.end());
    const std::string name = assignment.substr(0, assignment.find('='));
    const std::string value = assignment.substr(std::min(name.size() + 1, assignment.size()));
    const bool is_short_word = value.size() < 6 && !has_any(value, std::isdigit);
    if (certain.empty() && !is_short_word && !is_plainly_no_secret(value) &&
        !matches_any(harmless_names, name))
      found.push_back({value, name, false});
  }
  return found;
}

void learn_secret(const Secret& secret, const std::string& place, const std::string& expression) {
  const auto learn = [&](const Secret& form, const std::string& gives) {
    KnownSecrets::of_process().add(
        {form, fmt::format("{}{}>", kSealStart, sha256(form.value).substr(0, 12)),
         gives.empty() ? asking_expression(form, place) : gives, !gives.empty()});
  };
  learn(secret, expression);
  // Others print the password of a login, or the token of "Bearer TOKEN", without the rest.
  if (const std::size_t last = secret.value.find_last_of(": ");
      secret.is_certain && last < secret.value.size() - 1)
    learn({secret.value.substr(last + 1), secret.name}, "");
  // As it stands within a shell's quotes, and within JSON's.
  for (const std::string& escaped :
       {replace_all(secret.value, "'", R"('\'')"),
        replace_all(replace_all(secret.value, "\\", "\\\\"), "\"", "\\\"")}) {
    if (escaped != secret.value) learn({escaped, secret.name, secret.is_certain}, "");
  }
}

void learn_secrets(const Strings& words, const std::string& place) {
  for (const Secret& secret : find_secrets(words)) learn_secret(secret, place);
}

void learn_shell_variables(const std::map<std::string, std::string>& variables) {
  for (const auto& [name, value] : variables) {
    // A setting is learnt word by word.
    if (name.starts_with("JAXSTACK_")) {
      learn_secrets(shell_split(value).value_or(Strings{value}), name);
      continue;
    }
    for (const Secret& secret : find_secrets({fmt::format("{}={}", name, value)}))
      learn_secret(secret, name, secret.value == value ? "${" + name + "}" : "");
  }
}

Strings take_secret_options(Strings& options) {
  Strings taken;
  Strings kept;
  for (std::size_t i = 0; i < options.size(); ++i) {
    Strings option = {options[i]};
    if (is_lone_flag(options[i]) && i + 1 < options.size() && !options[i + 1].starts_with('-'))
      option.push_back(options[++i]);
    append(has_seal(seal_secrets(join(option, " "))) ? taken : kept, option);
  }
  options = std::move(kept);
  return taken;
}

std::string hide_secrets(std::string_view text) {
  const auto hidden = [](const KnownSecrets::Entry&) { return "<secret>"; };
  std::string result = KnownSecrets::of_process().replace(text, "", hidden, as_it_is);
  const auto logins = logins_in(result);
  for (auto login = logins.rbegin(); login != logins.rend(); ++login)
    result.replace(login->first, login->second, "<secret>");
  return result;
}

void hide_secrets_in_file(const fs::path& log) {
  bool has_secret = false;
  std::ifstream lines(log);
  for (std::string line; !has_secret && std::getline(lines, line);)
    has_secret = hide_secrets(line) != line;
  if (!has_secret) return;
  lines.seekg(0);
  stream_output_file(log, [&](const TextSink& sink) {
    for (std::string line; std::getline(lines, line);) sink(hide_secrets(line) + "\n");
  });
}

std::string quote_without_secrets(const std::string& word, const std::string& name) {
  const auto expression = [](const KnownSecrets::Entry& entry) {
    return '"' + entry.expression + '"';
  };
  return KnownSecrets::of_process().replace(word, name, expression, shell_quote);
}

std::string seal_secrets(std::string_view text, const std::string& name) {
  return KnownSecrets::of_process().replace(
      text, name, [](const KnownSecrets::Entry& entry) { return entry.seal; }, as_it_is);
}

std::string unseal_secrets(std::string text) {
  return has_seal(text) ? KnownSecrets::of_process().unseal(std::move(text)) : text;
}

bool has_seal(std::string_view text) { return contains(text, kSealStart); }

bool knows_secrets() { return !KnownSecrets::of_process().is_empty(); }

}  // namespace jaxstack
