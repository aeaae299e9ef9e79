// Fits each op group's time by non-negative least squares, on terms that follow its tensor shapes.
#include "experiment/predict/cost_model.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "stats/least_squares.h"

namespace lmprof::predict {

using analysis::Growth;
using analysis::OpGroup;

namespace {

std::int64_t round_up(std::int64_t number, std::int64_t step) {
  return (number + step - 1) / step * step;
}

double attended_by(const Batch& piece) {
  const auto tokens = static_cast<double>(piece.tokens);
  return tokens * (static_cast<double>(piece.depth) + (tokens + 1) / 2);
}

// The cost terms of ggml's flash attention on the CPU. Recent releases process a long batch in
// tiles, at a fraction of the cost. In decode they split a long KV cache, padding included, among
// the threads, so the first thread may have all the work.
std::vector<double> cpu_attention_terms(const Batch& piece, std::int64_t threads) {
  constexpr std::int64_t kTile = 64;
  constexpr std::int64_t kPadding = 256;
  constexpr std::int64_t kShortestSplit = 512;
  const double attended = attended_by(piece);
  if (piece.is_prefill) {
    if (piece.tokens < kTile) return {0, attended};
    return {attended + static_cast<double>(piece.tokens * kTile) / 2, 0};
  }
  const std::int64_t padded = round_up(piece.depth + 1, kPadding);
  if (padded < kShortestSplit) return {attended / static_cast<double>(threads), 1};
  return {std::min(attended, static_cast<double>(padded) / static_cast<double>(threads)), 1};
}

}  // namespace

double total_of(const OpCosts& costs) {
  double total = 0;
  for (const auto& [group, ms] : costs) total += ms;
  return total;
}

void BatchPool::Times::add(const Times& more) {
  if (more.count == 0) return;
  const double distance = more.mean - mean;
  const double share = more.count / (count + more.count);
  scatter += more.scatter + distance * distance * count * share;
  mean += distance * share;
  count += more.count;
}

void BatchPool::add(const Measured& measured) {
  Alike& alike = shapes[measured.batch];
  ++alike.count;
  for (const auto& [group, ms] : measured.ms) alike.groups[group].add({1, ms});
}

void BatchPool::add(const BatchPool& more) {
  for (const auto& [batch, others] : more.shapes) {
    Alike& alike = shapes[batch];
    alike.count += others.count;
    auto next = alike.groups.begin();
    for (const auto& [group, times] : others.groups) {
      next = alike.groups.try_emplace(next, group);
      next++->second.add(times);
    }
  }
}

std::vector<Batch> Batching::pieces_of(const Batch& batch) const {
  std::vector<Batch> pieces;
  for (std::int64_t done = 0; done < batch.tokens; done += micro_batch) {
    const std::int64_t tokens = std::min(micro_batch, batch.tokens - done);
    pieces.push_back({batch.is_prefill, tokens, batch.depth + done});
  }
  if (!pieces.empty()) pieces.back().padding = batch.padding;
  return pieces;
}

std::size_t Batching::regime_of(const Batch& piece) const {
  if (!piece.is_prefill) return 0;
  return 1 + (std::upper_bound(cliffs.begin(), cliffs.end(), piece.tokens) - cliffs.begin());
}

// The terms are listed likeliest first: if the batches are too much alike to tell the terms apart,
// the fit gives all the cost to the first.
std::vector<double> CostModel::terms_of(const OpGroup& group, Form form, const Batch& piece) const {
  if (form == Form::kCpuPaths) return cpu_attention_terms(piece, batching_.threads);
  const auto tokens = static_cast<double>(piece.tokens + piece.padding);
  const double attended = attended_by(piece);
  const auto padded =
      static_cast<double>(round_up(piece.depth + piece.tokens, batching_.cache_padding));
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

CostModel::Fit CostModel::fit(const OpGroup& group, Form form, const Shapes& shapes,
                              const std::vector<BatchPool::Times>& times) const {
  std::vector<stats::Equation> equations;
  std::set<std::size_t> seen;
  double scatter = 0;
  for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
    const Batch& batch = shapes[shape]->first;
    const double count = shapes[shape]->second.count;
    BatchPool::Times all = times[shape];
    all.add({count - all.count});  // the batches that lack the group
    // Noise grows with the time, but a long batch also says more about longer ones.
    const double weight = 1 / static_cast<double>(batch.tokens + batch.padding);
    scatter += weight * all.scatter;
    stats::Equation& equation =
        equations.emplace_back(stats::Equation{.value = all.mean, .weight = weight * count});
    for (const Batch& piece : batching_.pieces_of(batch)) {
      const std::vector<double> terms = terms_of(group, form, piece);
      equation.terms.resize(terms.size());
      for (std::size_t place = 0; place < terms.size(); ++place) {
        equation.terms[place] += terms[place];
        if (terms[place] > 0) seen.insert(place);
      }
    }
  }
  Fit fit{form, stats::fit_costs(equations), scatter};
  fit.saw_every_term = seen.size() == fit.factors.size();
  for (const auto& [terms, value, weight] : equations) {
    const double miss = std::inner_product(terms.begin(), terms.end(), fit.factors.begin(), -value);
    fit.error += weight * miss * miss;
  }
  return fit;
}

void CostModel::fit(std::size_t regime, const Shapes& shapes) {
  constexpr double kClearlyLess = 0.9;
  std::map<OpGroup, std::vector<BatchPool::Times>> groups;
  for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
    auto next = groups.begin();
    for (const auto& [group, times] : shapes[shape]->second.groups) {
      next = groups.try_emplace(next, group, shapes.size());
      next++->second[shape] = times;
    }
  }
  for (const auto& [group, times] : groups) {
    std::map<OpGroup, Fit>& fits = fits_[regime];
    Fit& best =
        fits.emplace_hint(fits.end(), group, fit(group, Form::kShapes, shapes, times))->second;
    if (group.growth != Growth::kMaskedAttention || group.backend != analysis::kHost) continue;
    // Which paths a build takes depends on its release and the cache's type, so the times decide.
    Fit other = fit(group, Form::kCpuPaths, shapes, times);
    if (other.saw_every_term && other.error < kClearlyLess * best.error) best = std::move(other);
  }
}

CostModel::CostModel(const BatchPool& batches, Batching batching) : batching_(std::move(batching)) {
  std::map<std::size_t, Shapes> by_regime;
  for (const auto& shape : batches.shapes) {
    // Skip a batch with micro-batches on both sides of a cliff, which would blur both fits.
    const std::vector<Batch> pieces = batching_.pieces_of(shape.first);
    const std::size_t regime = batching_.regime_of(pieces.front());
    if (regime == batching_.regime_of(pieces.back())) by_regime[regime].push_back(&shape);
  }
  for (const auto& [regime, alike] : by_regime) fit(regime, alike);
}

CostModel CostModel::merged() const {
  CostModel model({}, batching_);
  for (const auto& [regime, fits] : fits_) {
    for (const auto& [group, fit] : fits) {
      const OpGroup alike{fit.form == Form::kCpuPaths ? "on the CPU's paths" : "", "",
                          group.growth};
      Fit& sum = model.fits_[regime].try_emplace(alike, Fit{fit.form}).first->second;
      sum.factors.resize(fit.factors.size());
      std::ranges::transform(sum.factors, fit.factors, sum.factors.begin(), std::plus());
    }
  }
  return model;
}

std::optional<OpCosts> CostModel::cost_of(const Batch& batch) const {
  OpCosts costs;
  for (const Batch& piece : batching_.pieces_of(batch)) {
    const auto regime = fits_.find(batching_.regime_of(piece));
    if (regime == fits_.end()) return std::nullopt;
    for (const auto& [group, fit] : regime->second) {
      const std::vector<double> terms = terms_of(group, fit.form, piece);
      costs[group] += std::inner_product(terms.begin(), terms.end(), fit.factors.begin(), 0.0);
    }
  }
  return costs;
}

std::optional<OpCosts> CostModel::cost_of_prompt(std::int64_t tokens) const {
  const std::int64_t most = batching_.holds_last_token ? tokens - 1 : tokens;
  std::optional<OpCosts> costs =
      cost_of({true, most, 0, round_up(most, batching_.prompt_step) - most});
  if (!costs || most == tokens) return costs;
  const std::optional<OpCosts> last = cost_of({true, 1, most});
  if (!last) return std::nullopt;
  for (const auto& [group, ms] : *last) (*costs)[group] += ms;
  return costs;
}

}  // namespace lmprof::predict
