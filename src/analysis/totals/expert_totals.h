// Adds up how often each expert of a mixture ran.
#pragma once

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

class ExpertTotals {
 public:
  void add(const trace::ExpertUse& use) {
    // Far beyond any model. A damaged trace must not fill the memory.
    constexpr std::size_t kMaxRows = 1 << 20;
    if (totals_.size() + use.runs.size() > kMaxRows) return;
    for (std::size_t expert = 0; expert < use.runs.size(); ++expert) {
      ExpertTotal& total = totals_[{use.context, use.layer, expert}];
      total.runs += use.runs[expert];
      total.steps += use.steps;
      total.bytes += static_cast<double>(use.runs[expert]) * static_cast<double>(use.expert_bytes);
    }
  }

  std::vector<ExpertTotal> list(const PhaseLog& log) const {
    std::vector<ExpertTotal> rows;
    std::map<trace::ContextId, int> segments;
    for (const trace::ContextId context : log.segment_contexts())
      segments.emplace(context, segments.size() + 1);
    for (const auto& [key, total] : totals_) {
      const auto& [context, layer, expert] = key;
      const int segment = segments.contains(context) ? segments.at(context) : 0;
      rows.push_back({segment, layer, expert, total.runs, total.steps, total.bytes});
    }
    return rows;
  }

 private:
  std::map<std::tuple<trace::ContextId, std::int32_t, std::size_t>, ExpertTotal> totals_;
};

// The trace has only sums over many steps, so of the filters only that on segments applies.
inline std::vector<ExpertTotal> select_experts(std::vector<ExpertTotal> rows,
                                               const Filter& filter) {
  if (filter.tokens || filter.time_ns || filter.phase.value_or(kDecode) != kDecode) return {};
  std::erase_if(rows, [&](const ExpertTotal& row) {
    return filter.segment.value_or(row.segment) != row.segment;
  });
  return rows;
}

}  // namespace lmprof::analysis
