// Suggests the valid name that has the smallest edit distance to a misspelt one.
#include "experiment/tune/spelling.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "import/text_file.h"
#include "report/wording.h"

namespace lmprof::tune {
namespace {

std::size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t place = 1; place < row.size(); ++place) {
      const std::size_t replaced = diagonal + (character == to[place - 1] ? 0 : 1);
      diagonal =
          std::exchange(row[place], std::min({replaced, row[place] + 1, row[place - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_to(const std::string& word, const std::vector<std::string>& valid) {
  if (valid.empty()) return "There is none to use here";
  const auto nearest =
      std::min_element(valid.begin(), valid.end(), [&](const auto& left, const auto& right) {
        return edit_distance(import::lowered(word), left) <
               edit_distance(import::lowered(word), right);
      });
  return fmt::format("The nearest is `{}`{}", *nearest,
                     valid.size() > 1 ? "; there are " + report::join(valid, ", ") : "");
}

}  // namespace lmprof::tune
