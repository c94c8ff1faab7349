#include "patch/line_diff.h"

#include <cctype>
#include <unordered_set>
#include <utility>

#include "util/text.h"

namespace jaxstack {
namespace {

struct Line {
  std::string_view text;  // With its line feed, if it has one.
  bool is_kept = false;
};

using Lines = std::vector<Line>;
using Candidates = std::vector<Line*>;

// Where the line starts that holds the byte before `at`.
std::size_t previous_line(std::string_view text, std::size_t at) {
  return at < 2 ? 0 : text.rfind('\n', at - 2) + 1;
}

std::size_t next_line(std::string_view text, std::size_t at) {
  return std::min(text.find('\n', at), text.size() - 1) + 1;
}

// How many bytes both texts start with, or end with.
std::size_t common_size(std::string_view left, std::string_view right, bool from_the_end) {
  const std::size_t most = std::min(left.size(), right.size());
  std::size_t size = 0;
  for (std::size_t step = 4096; step > 0; step /= 8) {
    const auto next = [&](std::string_view text) {
      return text.substr(from_the_end ? text.size() - size - step : size, step);
    };
    while (size + step <= most && next(left) == next(right)) size += step;
  }
  return size;
}

Lines lines_between(std::string_view text, std::size_t start, std::size_t end) {
  Lines lines;
  for (const std::string_view line : lines_of(text.substr(start, end - start)))
    lines.push_back({line});
  return lines;
}

// A place in both lists of lines.
struct Position {
  std::ptrdiff_t left = 0;
  std::ptrdiff_t right = 0;
};

// Myers's search for a shortest edit script, which gives up after a number of edits.
class EditSearch {
 public:
  EditSearch(const Candidates& left, const Candidates& right, Position start, int most_edits)
      : left_(left), right_(right), start_(start), end_(start) {
    for (int edits = 0; edits <= most_edits && !is_complete(); ++edits) {
      for (int diagonal = -edits; diagonal <= edits; diagonal += 2) extend(edits, diagonal);
    }
  }

  bool is_complete() const {
    return end_.left == std::ssize(left_) && end_.right == std::ssize(right_);
  }

  // Marks the lines that the furthest script keeps, and returns where it ends.
  Position keep_lines() const {
    for (int edits = edits_, diagonal = diagonal_; edits >= 0; --edits) {
      const Step step = step_to(edits, diagonal);
      for (Position at = position(step.left, diagonal); at.left < reach(edits, diagonal);)
        line(left_, at.left++).is_kept = line(right_, at.right++).is_kept = true;
      diagonal = step.from_diagonal;
    }
    return end_;
  }

 private:
  static constexpr std::ptrdiff_t kOutside = -1;

  // Where the last edit leads, and where it comes from.
  struct Step {
    std::ptrdiff_t left;
    int from_diagonal;
  };

  static Line& line(const Candidates& lines, std::ptrdiff_t at) { return *lines.begin()[at]; }

  Position position(std::ptrdiff_t left, int diagonal) const {
    return {left, start_.right + (left - start_.left) - diagonal};
  }

  std::ptrdiff_t reach(int edits, int diagonal) const {
    if (std::abs(diagonal) > edits) return kOutside;
    return reach_.begin()[(edits * (edits + 1) + diagonal + edits) / 2];
  }

  Step step_to(int edits, int diagonal) const {
    if (edits == 0) return {start_.left, 0};
    const std::ptrdiff_t to_remove = reach(edits - 1, diagonal - 1);
    std::ptrdiff_t to_add = reach(edits - 1, diagonal + 1);
    if (position(to_add, diagonal).right > std::ssize(right_)) to_add = kOutside;
    if (to_remove != kOutside && to_remove < std::ssize(left_) && to_remove >= to_add)
      return {to_remove + 1, diagonal - 1};
    return {to_add, diagonal + 1};
  }

  void extend(int edits, int diagonal) {
    Position at = position(step_to(edits, diagonal).left, diagonal);
    while (at.left != kOutside && at.left < std::ssize(left_) && at.right < std::ssize(right_) &&
           line(left_, at.left).text == line(right_, at.right).text)
      at = {at.left + 1, at.right + 1};
    reach_.push_back(at.left);
    if (at.left == kOutside || at.left + at.right <= end_.left + end_.right) return;
    end_ = at;
    edits_ = edits;
    diagonal_ = diagonal;
  }

  const Candidates& left_;
  const Candidates& right_;
  Position start_, end_;
  int edits_ = 0, diagonal_ = 0;       // Of the script that ends at `end_`.
  std::vector<std::ptrdiff_t> reach_;  // How far left each number of edits gets on each diagonal.
};

Candidates candidates_in(Lines& lines) {
  Candidates candidates;
  for (Line& line : lines) candidates.push_back(&line);
  return candidates;
}

void drop_lines_that_the_other_lacks(Candidates& lines, const Candidates& other) {
  std::unordered_set<std::string_view> texts(other.size());
  for (const Line* line : other) texts.insert(line->text);
  std::erase_if(lines, [&](const Line* line) { return !texts.contains(line->text); });
}

void mark_kept_lines(Lines& before, Lines& after) {
  // A search takes the square of its edits, so a large change is taken in pieces.
  constexpr int kFewEdits = 100;
  constexpr int kEditsInAPiece = 1000;
  Candidates left = candidates_in(before);
  Candidates right = candidates_in(after);
  if (const EditSearch search(left, right, {}, kFewEdits); search.is_complete()) {
    search.keep_lines();
    return;
  }
  drop_lines_that_the_other_lacks(left, right);
  drop_lines_that_the_other_lacks(right, left);
  for (Position at; at.left < std::ssize(left) && at.right < std::ssize(right);)
    at = EditSearch(left, right, at, kEditsInAPiece).keep_lines();
}

// Makes hunks of marked lines, which start after `skipped` in the old text.
class HunkWriter {
 public:
  HunkWriter(std::string_view skipped, const Lines& before, const Lines& after)
      : before_(before), after_(after), searched_(skipped.data()) {
    for (std::size_t at = 0; at < skipped.size(); at = next_line(skipped, at)) ++skipped_;
  }

  std::vector<Hunk> hunks() {
    std::vector<Hunk> all;
    while (old_ < before_.size() || new_ < after_.size()) {
      if (changes_within(0) || changes_within(1)) {
        all.push_back(hunk());
      } else {
        ++old_;
        ++new_;
      }
    }
    return all;
  }

 private:
  // Whether a line is removed or added after that many kept ones.
  bool changes_within(std::size_t kept) const {
    return (old_ + kept < before_.size() && !before_[old_ + kept].is_kept) ||
           (new_ + kept < after_.size() && !after_[new_ + kept].is_kept);
  }

  Hunk hunk() {
    if (old_ < before_.size()) find_heading(before_[old_].text.data());
    Hunk hunk = {skipped_ + old_, skipped_ + new_, {}, heading_};
    const auto put = [&](char sign, const Line& line) {
      const bool ends_line = line.text.ends_with('\n');
      hunk.lines.push_back(
          {sign, std::string(line.text.substr(0, line.text.size() - (ends_line ? 1 : 0))),
           ends_line});
    };
    for (bool goes_on = true; goes_on;) {
      while (old_ < before_.size() && !before_[old_].is_kept) put('-', before_[old_++]);
      while (new_ < after_.size() && !after_[new_].is_kept) put('+', after_[new_++]);
      if (old_ == before_.size()) break;
      put(' ', before_[old_++]);
      ++new_;
      goes_on = changes_within(0) || changes_within(1);
    }
    return hunk;
  }

  // git's default: the last line above that starts as a name does.
  void find_heading(const char* end) {
    constexpr std::size_t kLongest = 80;
    const std::string_view above(std::exchange(searched_, end), end);
    for (std::size_t at = 0; at < above.size(); at = next_line(above, at)) {
      if (std::isalpha(static_cast<unsigned char>(above[at])) != 0 ||
          contains("_$", {&above[at], 1}))
        heading_ = trim(above.substr(at, std::min(kLongest, next_line(above, at) - at)));
    }
  }

  const Lines& before_;
  const Lines& after_;
  std::size_t skipped_ = 0;
  std::size_t old_ = 0, new_ = 0;
  const char* searched_;  // For a heading.
  std::string heading_;
};

}  // namespace

std::vector<Hunk> diff_lines(std::string_view before, std::string_view after) {
  if (before == after) return {};
  const std::size_t same = common_size(before, after, false);
  // From the line above the first that differs.
  const std::size_t start = previous_line(before, before.substr(0, same).rfind('\n') + 1);
  std::size_t end = before.size() - common_size(before.substr(same), after.substr(same), true);
  // With some lines to spare, the last change takes the same form as if others followed it.
  constexpr int kSpareLines = 16;
  for (int i = 0; i < kSpareLines && end < before.size(); ++i) end = next_line(before, end);
  Lines old_lines = lines_between(before, start, end);
  Lines new_lines = lines_between(after, start, after.size() - (before.size() - end));
  mark_kept_lines(old_lines, new_lines);
  return HunkWriter(before.substr(0, start), old_lines, new_lines).hunks();
}

}  // namespace jaxstack
