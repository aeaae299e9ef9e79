#include "experiment/predict/cost_model.h"

#include <numeric>
#include <set>

#include "stats/least_squares.h"

namespace lmprof::predict {

using analysis::Growth;
using analysis::OpGroup;

double total_of(const OpCosts& costs) {
  double total = 0;
  for (const auto& [group, ms] : costs) total += ms;
  return total;
}

std::vector<Batch> Batching::pieces_of(const Batch& batch) const {
  std::vector<Batch> pieces;
  for (std::int64_t done = 0; done < batch.tokens; done += micro_batch) {
    const std::int64_t tokens = std::min(micro_batch, batch.tokens - done);
    pieces.push_back({batch.is_prefill, tokens, batch.depth + done});
  }
  return pieces;
}

std::size_t Batching::regime_of(const Batch& piece) const {
  if (!piece.is_prefill) return 0;
  return 1 + (std::upper_bound(cliffs.begin(), cliffs.end(), piece.tokens) - cliffs.begin());
}

// The likeliest first: where the batches are too much alike to tell terms apart, the first takes
// all.
std::vector<double> CostModel::terms_of(const OpGroup& group, const Batch& piece) const {
  const auto tokens = static_cast<double>(piece.tokens);
  const double attended = tokens * (static_cast<double>(piece.depth) + (tokens + 1) / 2);
  const std::int64_t step = batching_.cache_padding;
  const std::int64_t padded_length = (piece.depth + piece.tokens + step - 1) / step * step;
  const auto padded = static_cast<double>(padded_length);
  switch (group.growth) {
    case Growth::kMaskedAttention:
      return {attended, tokens};
    case Growth::kPaddedAttention:
      return {tokens * padded, padded};
    case Growth::kNone:
      return {1};
    case Growth::kTokens:
      return {tokens, 1};
    case Growth::kUnknown:
      break;
  }
  return {tokens, 1, attended};
}

void CostModel::fit(std::size_t regime, const std::vector<const Measured*>& batches) {
  std::set<OpGroup> groups;
  for (const Measured* measured : batches) {
    for (const auto& [group, ms] : measured->ms) groups.insert(group);
  }
  for (const OpGroup& group : groups) {
    std::vector<stats::Equation> equations;
    for (const Measured* measured : batches) {
      const auto found = measured->ms.find(group);
      // Noise grows with the time, but a long batch also says more about longer ones.
      stats::Equation& equation = equations.emplace_back(
          stats::Equation{.value = found != measured->ms.end() ? found->second : 0,
                          .weight = 1 / static_cast<double>(measured->batch.tokens)});
      for (const Batch& piece : batching_.pieces_of(measured->batch)) {
        const std::vector<double> terms = terms_of(group, piece);
        equation.terms.resize(terms.size());
        std::transform(terms.begin(), terms.end(), equation.terms.begin(), equation.terms.begin(),
                       std::plus());
      }
    }
    factors_[regime][group] = stats::fit_costs(equations);
  }
}

CostModel::CostModel(const std::vector<const Measured*>& batches, Batching batching)
    : batching_(std::move(batching)) {
  std::map<std::size_t, std::vector<const Measured*>> by_regime;
  for (const Measured* measured : batches) {
    // One with pieces on both sides of a cliff would blur both.
    const std::vector<Batch> pieces = batching_.pieces_of(measured->batch);
    const std::size_t regime = batching_.regime_of(pieces.front());
    if (regime == batching_.regime_of(pieces.back())) by_regime[regime].push_back(measured);
  }
  for (const auto& [regime, alike] : by_regime) fit(regime, alike);
}

std::optional<OpCosts> CostModel::cost_of(const Batch& batch) const {
  OpCosts costs;
  for (const Batch& piece : batching_.pieces_of(batch)) {
    const auto regime = factors_.find(batching_.regime_of(piece));
    if (regime == factors_.end()) return std::nullopt;
    for (const auto& [group, factors] : regime->second) {
      const std::vector<double> terms = terms_of(group, piece);
      costs[group] += std::inner_product(terms.begin(), terms.end(), factors.begin(), 0.0);
    }
  }
  return costs;
}

}  // namespace lmprof::predict
