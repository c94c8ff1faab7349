#pragma once

#include <deque>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "prebuilt/published.h"

namespace jaxstack {

// Stands for the name in an `#include MACRO`, and for an include prefix that is no literal.
inline constexpr std::string_view kAnyName = "*";

// The file that a line reads by `#include`, `__has_include`, `#embed` or `.incbin`; "" if none.
// Outside C++ the directive may be part of a string or of a patch.
std::string included_name(std::string_view line, bool is_cpp);

// A file of one of the base's checkouts.
struct CheckoutFile {
  std::size_t checkout = 0;
  std::string path;

  // NOLINTNEXTLINE(modernize-use-nullptr): the compiler's own comparison with 0
  auto operator<=>(const CheckoutFile&) const = default;
};

// Who may include what in the base's commits, from the text alone. It knows neither conditions nor
// search paths, so it errs towards more includers.
class IncludeGraph {
 public:
  IncludeGraph(const Runner& runner, const std::vector<SourceBase>& checkouts,
               const AnswerCache& cache)
      : runner_(runner), checkouts_(checkouts), cache_(cache), scans_(checkouts.size()) {}

  // Scans the commits now, unless the cache has them.
  void prepare();
  // Adds what a changed file includes now.
  void add(const CheckoutFile& file, std::string_view text);
  // The files that include this one directly.
  std::set<CheckoutFile> includers_of(const CheckoutFile& file);

 private:
  // Nearly all names are those of `.h` files, which an edit of a source need not load.
  enum Part : std::uint8_t { headers, others };

  struct Edge {
    std::size_t checkout;
    std::string_view includer;
    std::string_view name;
  };

  void load(Part part);
  void add_lines(std::size_t checkout, std::string lines);
  bool may_mean(const Edge& edge, const CheckoutFile& file) const;

  const Runner& runner_;
  const std::vector<SourceBase>& checkouts_;
  const AnswerCache& cache_;
  std::vector<std::optional<std::array<std::string, 2>>> scans_;
  std::array<bool, 2> is_loaded_ = {};
  std::deque<std::string> texts_;                                  // What the views are of.
  std::unordered_map<std::string_view, std::vector<Edge>> edges_;  // By the name's last part.
  std::set<std::string_view> prefixes_;
};

}  // namespace jaxstack
