#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "util/text.h"

namespace jaxstack {

// The one place that decides what is secret. The process learns its secrets from the variables,
// settings and rc files that it reads, and everything that prints or stores text asks here.

struct Secret {
  std::string value;
  std::string
      name;  // Of its variable, flag or header; empty in a URL's login and for a bare token.
  // Whether its name or form says that it is secret. Any other is hidden only beside its name.
  bool is_certain = true;

  bool operator==(const Secret&) const = default;
};

// The secrets among the words of a command line, in order.
std::vector<Secret> find_secrets(const Strings& words);

// The same for variables that are given to a build as NAME=VALUE, of which every value counts
// unless it is plainly harmless.
std::vector<Secret> find_secret_variables(const Strings& assignments);

// `expression` gives the secret in a shell. Without one, `place` tells the user where it is.
void learn_secret(const Secret& secret, const std::string& place,
                  const std::string& expression = "");
void learn_secrets(const Strings& words, const std::string& place);
void learn_shell_variables(const std::map<std::string, std::string>& variables);

// Takes out, and returns, the options that hold a learnt secret. A flag goes with its value.
Strings take_secret_options(Strings& options);

// For people: the text with `<secret>` for each learnt secret, and for any login in a URL.
std::string hide_secrets(std::string_view text);
// The same for a log that another program has written.
void hide_secrets_in_file(const std::filesystem::path& log);

// For a shell: the word, quoted, with an expression in the place of each learnt secret. `name` is
// the variable or the flag whose value the word may be.
std::string quote_without_secrets(const std::string& word, const std::string& name = "");

// For files: the text with a digest in the place of each learnt secret.
std::string seal_secrets(std::string_view text, const std::string& name = "");
// The reverse. A digest stays if its secret has changed or is gone.
std::string unseal_secrets(std::string text);
bool has_seal(std::string_view text);

// Whether any secret has been learnt.
bool knows_secrets();

}  // namespace jaxstack
