#pragma once

#include "triage/statistics.h"
#include "util/text.h"

namespace jaxstack {

// Marks text that is not ours, such as a name or a message. Every form shows it as it is.
std::string verbatim(std::string_view text);

// A report, to be read in a terminal, in a browser, or as Markdown.
class Document {
 public:
  using Table = std::vector<Strings>;  // The first row has the titles.
  using Series = std::vector<std::pair<std::string, Samples>>;

  void heading(const std::string& text) { blocks_.push_back({Kind::heading, text}); }
  void paragraph(const std::string& text) { blocks_.push_back({Kind::paragraph, text}); }
  void table(Table rows) { blocks_.push_back({Kind::table, "", std::move(rows)}); }
  // `language` is "diff", "sh" or "mlir".
  void code(const std::string& language, const std::string& text) {
    blocks_.push_back({Kind::code, text, {{language}}});
  }
  // A dot for each sample, on a line for each series. Only the page has it.
  void plot(const std::string& unit, Series series) {
    blocks_.push_back({Kind::plot, unit, {}, std::move(series)});
  }

  std::string as_text() const;
  std::string as_markdown() const;
  // One file, which needs no network and no script.
  std::string as_page(const std::string& title) const;

 private:
  enum class Kind : std::uint8_t { heading, paragraph, table, code, plot };
  struct Block {
    Kind kind;
    std::string text;
    Table rows = {};
    Series series = {};
  };
  std::vector<Block> blocks_;
};

}  // namespace jaxstack
