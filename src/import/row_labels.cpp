// Finds the column, if any, whose values label a power log's rows by rail or device.
#include "import/row_labels.h"

#include <algorithm>

#include "import/errors.h"
#include "import/text_file.h"

namespace lmprof::import {
namespace {

// Collects one column's values, to judge whether they label the rows of different signals.
class Labels {
 public:
  explicit Labels(const Column& column) : column_(&column) {}

  void add(const Cells& cells, const std::string& time) {
    const std::string& cell = cells[column_->index];
    if (cell.empty() || uses_.size() > kMaxLabels) return;
    auto use = std::ranges::find(uses_, cell, &Use::label);
    if (use == uses_.end()) use = uses_.insert(use, {cell, time});
    use->last_time = time;
    const auto place = static_cast<std::size_t>(use - uses_.begin());
    changes_ += place != last_place_ ? 1 : 0;
    turns_ += place == (last_place_ + 1) % uses_.size() ? 1 : 0;
    last_place_ = place;
    ++rows_;
  }

  // Gives 0 if the values are not labels. Labels that repeat in a fixed order score highest.
  std::size_t score() const {
    if (uses_.size() > kMaxLabels || uses_.size() < 2 || rows_ < 2 * uses_.size()) return 0;
    const bool is_mixed = changes_ * 4 >= rows_;
    if (is_mixed && turns_ * 10 >= rows_ * 9) return 1 + uses_.size();
    const bool is_name = column_->first_value.empty() ||
                         column_->mentions({"index", "id", "channel", "ch", "rail", "device"});
    const bool is_sorted_by_label = std::ranges::all_of(uses_, [&](const Use& use) {
      return use.first_time == uses_[0].first_time && use.last_time == uses_[0].last_time;
    });
    return (is_name && is_mixed) || is_sorted_by_label ? 1 : 0;
  }

  RowChoice choose(const std::optional<std::string>& request) const {
    const std::string wanted = lowered(request.value_or(""));
    std::string list;
    for (const Use& use : uses_) {
      if (wanted == lowered(use.label)) return {column_->index, use.label};
      if (wanted.starts_with(lowered(use.label) + ":"))
        return {column_->index, use.label, request->substr(use.label.size() + 1)};
      list += (list.empty() ? "\"" : ", \"") + use.label + '"';
    }
    refuse(
        "its rows are of several signals, which {} tells apart. Choose one of {} with "
        "--power-column.",
        column_->title(), list);
  }

 private:
  static constexpr std::size_t kMaxLabels = 64;

  struct Use {
    std::string label;
    std::string first_time;
    std::string last_time{};
  };

  const Column* column_;
  std::vector<Use> uses_;  // in the order of their first rows
  std::size_t last_place_ = 0;
  std::size_t rows_ = 0;
  std::size_t changes_ = 0;
  std::size_t turns_ = 0;  // rows whose label follows the previous row's in `uses_`
};

}  // namespace

RowChoice choose_rows(const CsvTable& table, const Columns& columns, const TimeColumn& time,
                      const std::optional<std::string>& request) {
  std::vector<Labels> candidates;
  for (const Column& column : columns) {
    const bool is_measured =
        unit_in(column.name) || (kind_of(column.first_value) == CellKind::kNumber &&
                                 column.first_value.find_first_of(".,") != std::string::npos);
    if (!time.takes(column) && !is_measured) candidates.emplace_back(column);
  }
  if (candidates.empty()) return {.power_column = request};
  table.for_each_row([&](std::size_t, const Cells& cells) {
    for (Labels& labels : candidates) labels.add(cells, cells[time.index()]);
  });
  const Labels& best = *std::ranges::max_element(candidates, {}, &Labels::score);
  return best.score() > 0 ? best.choose(request) : RowChoice{.power_column = request};
}

}  // namespace lmprof::import
