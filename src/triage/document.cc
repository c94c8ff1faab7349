#include "triage/document.h"

#include <functional>

#include "util/console.h"
#include "util/embedded.h"
#include "util/secrets.h"

namespace jaxstack {
namespace {

// Before and after verbatim text.
constexpr char kVerbatimMark = '\1';

std::string with_verbatim(const std::string& text,
                          const std::function<std::string(const std::string&)>& quote) {
  std::string result;
  bool is_inside = false;
  for (std::string_view rest = text; !rest.empty(); is_inside = !is_inside) {
    const std::string part(take_until(rest, kVerbatimMark));
    result += is_inside ? quote(part) : part;
  }
  return result;
}

std::string html_escaped(std::string text) {
  for (const auto& [from, to] :
       {std::pair("&", "&amp;"), {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})
    text = replace_all(text, from, to);
  return text;
}

// More backticks than the text has in a row.
std::string fence_for(const std::string& text, std::size_t least) {
  std::string fence(least, '`');
  while (contains(text, fence)) fence += '`';
  return fence;
}

std::string markdown_of(const std::string& text) {
  return with_verbatim(text, [](const std::string& part) {
    const std::string fence = fence_for(part, 1);
    return part.empty() ? ""
                        : fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", part);
  });
}

std::string html_of(const std::string& text) {
  return with_verbatim(html_escaped(text),
                       [](const std::string& part) { return "<code>" + part + "</code>"; });
}

std::string plain_of(const std::string& text) {
  return with_verbatim(text, [](const std::string& part) { return part; });
}

std::string svg_plot(const std::string& unit, const Document::Series& series) {
  constexpr double kLeft = 250;
  constexpr double kWidth = 520;
  constexpr std::size_t kRow = 26;
  double low = 0;
  double high = 1e-12;
  for (const auto& entry : series) {
    for (const double sample : entry.second) {
      low = std::min(low, sample);
      high = std::max(high, sample);
    }
  }
  const std::size_t bottom = series.size() * kRow + 8;
  std::string svg = fmt::format(R"(<svg viewBox="0 0 820 {}" role="img" aria-label="{}">)",
                                bottom + 40, html_escaped(unit));
  for (int tick = 0; tick <= 4; ++tick) {
    svg += fmt::format(
        R"(<path d="M{0} 0V{1}"/><text x="{0}" y="{2}" text-anchor="middle">{3:.3g}</text>)",
        kLeft + kWidth * tick / 4, bottom, bottom + 16, low + (high - low) * tick / 4);
  }
  svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", kLeft + kWidth / 2,
                     bottom + 34, html_escaped(unit));
  for (std::size_t row = 0; row < series.size(); ++row) {
    const auto& [name, samples] = series[row];
    const std::string label = name.size() > 36 ? "..." + name.substr(name.size() - 33) : name;
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kLeft - 12,
                       row * kRow + 21, html_escaped(label));
    for (const double sample : samples)
      svg += fmt::format(R"(<circle cx="{:.1f}" cy="{}" r="5"/>)",
                         kLeft + kWidth * (sample - low) / (high - low), row * kRow + 17);
  }
  return svg + "</svg>\n";
}

}  // namespace

std::string verbatim(std::string_view text) {
  std::string line = hide_secrets(text);
  std::ranges::replace_if(
      line, [](unsigned char letter) { return letter < ' '; }, ' ');
  return kVerbatimMark + line + kVerbatimMark;
}

std::string Document::as_text() const {
  std::string text;
  for (const Block& block : blocks_) {
    if (block.kind == Kind::heading)
      text += "\n" + Console::styled(Style::bold, plain_of(block.text)) + "\n";
    if (block.kind == Kind::paragraph) text += plain_of(block.text) + "\n";
    for (const std::string& line : split(block.kind == Kind::code ? block.text : "", "\n")) {
      const bool is_changed = block.rows[0][0] == "diff" && (line[0] == '+' || line[0] == '-');
      text +=
          "    " +
          (is_changed ? Console::styled(line[0] == '+' ? Style::green : Style::red, line) : line) +
          "\n";
    }
    if (block.kind != Kind::table) continue;
    std::vector<std::size_t> widths(block.rows[0].size());
    for (const Strings& row : block.rows) {
      for (std::size_t i = 0; i < row.size(); ++i)
        widths[i] = std::max(widths[i], plain_of(row[i]).size());
    }
    for (const Strings& row : block.rows) {
      std::string line;
      for (std::size_t i = 0; i < row.size(); ++i)
        line += fmt::format("  {:{}}", plain_of(row[i]), widths[i]);
      text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
  }
  return text;
}

std::string Document::as_markdown() const {
  Strings parts;
  for (const Block& block : blocks_) {
    if (block.kind == Kind::heading) parts.push_back("### " + markdown_of(block.text));
    if (block.kind == Kind::paragraph) parts.push_back(markdown_of(block.text));
    if (block.kind == Kind::code)
      parts.push_back(fmt::format("{0}{1}\n{2}\n{0}", fence_for(block.text, 3), block.rows[0][0],
                                  join(split(block.text, "\n"), "\n")));
    if (block.kind != Kind::table) continue;
    Strings lines;
    for (Strings row : block.rows) {
      for (std::string& cell : row) cell = replace_all(markdown_of(cell), "|", "\\|");
      lines.push_back("| " + join(row, " | ") + " |");
      if (lines.size() == 1) lines.push_back("|" + join(Strings(row.size(), "---"), "|") + "|");
    }
    parts.push_back(join(lines, "\n"));
  }
  return hide_secrets(join(parts, "\n\n") + "\n");
}

std::string Document::as_page(const std::string& title) const {
  std::string body;
  for (const Block& block : blocks_) {
    if (block.kind == Kind::heading) body += "<h2>" + html_of(block.text) + "</h2>\n";
    if (block.kind == Kind::paragraph) body += "<p>" + html_of(block.text) + "</p>\n";
    if (block.kind == Kind::plot) body += svg_plot(block.text, block.series);
    if (block.kind == Kind::code) {
      body += "<pre>";
      for (const std::string& line : split(hide_secrets(block.text), "\n")) {
        const std::string tag = block.rows[0][0] != "diff" ? "span"
                                : line[0] == '+'           ? "ins"
                                : line[0] == '-'           ? "del"
                                                           : "span";
        body += fmt::format("<{0}>{1}</{0}>\n", tag, html_escaped(line));
      }
      body += "</pre>\n";
    }
    if (block.kind != Kind::table) continue;
    body += "<table>\n";
    for (const Strings& row : block.rows) {
      body += "<tr>";
      for (const std::string& cell : row)
        body +=
            fmt::format("<{0}{2}>{1}</{0}>", &row == block.rows.data() ? "th" : "td", html_of(cell),
                        contains(Strings{"good", "bad", "differs"}, cell) ? " class=" + cell : "");
      body += "</tr>\n";
    }
    body += "</table>\n";
  }
  return fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<meta "
      "charset=\"utf-8\">\n<title>{0}</title>\n<style>\n{1}</style>\n<h1>{0}</h1>\n{2}</html>\n",
      html_escaped(title), embedded_folder("runtime/report").at("document.css"), body);
}

}  // namespace jaxstack
