// Predicts latency from the fitted op costs, with intervals from leave-one-out refits.
#include "experiment/predict/prediction.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/settings.h"
#include "experiment/harness/command.h"
#include "facts/facts.h"
#include "report/wording.h"
#include "stats/averages.h"
#include "stats/estimate.h"

namespace lmprof::predict {
namespace {

using namespace analysis;

constexpr double kNearest = 1.25;
constexpr double kFarthest = 4;  // times the measured length; the benchmark checks up to there

double mean_or_zero(const std::vector<double>& values) {
  return values.empty() ? 0 : stats::mean(values);
}

// Limits the number of micro-batches, since each is costed separately.
void check_pieces(std::int64_t micro_batch, std::int64_t tokens) {
  constexpr std::int64_t kMaxPieces = 1 << 17;
  if (micro_batch > 0 && tokens / micro_batch <= kMaxPieces) return;
  throw std::runtime_error(
      fmt::format("can't cut {} tokens into micro-batches of {}. Give a shorter --prompt, or if no "
                  "engine ran with those, record the traces again.",
                  tokens, micro_batch));
}

// The mean cost of the answer's tokens after the first.
std::optional<OpCosts> mean_token_cost(const CostModel& model, std::int64_t prompt,
                                       std::int64_t generate) {
  constexpr std::int64_t kMaxDepths = 256;
  const std::int64_t later = std::max<std::int64_t>(generate - 1, 1);
  const std::int64_t count = std::min(later, kMaxDepths);
  OpCosts mean;
  for (std::int64_t step = 0; step < count; ++step) {
    const std::optional<OpCosts> costs =
        model.cost_of({false, 1, prompt + (2 * step + 1) * later / (2 * count)});
    if (!costs) return std::nullopt;
    for (const auto& [group, ms] : *costs) mean[group] += ms / static_cast<double>(count);
  }
  return mean;
}

std::optional<double> ms_of(const std::optional<OpCosts>& costs, double rest_ms) {
  return costs ? std::optional(total_of(*costs) + rest_ms) : std::nullopt;
}

// Half a 95% interval, as the logarithm of a ratio, from the variance that the traces show.
// `scripts/bench predict` and tests/unit/predict_test.cpp check how often it holds.
double reach_of(double variance, double degrees_of_freedom, double doublings_beyond) {
  // A few runs in a row often agree better than later ones will. So the noise of a shared machine
  // counts as two more runs.
  constexpr double kUsualNoise = 0.2;
  constexpr double kUsualFreedom = 2;
  // No trace shows what a longer run outgrows, so each doubling may change the cost by so much.
  constexpr double kDriftPerDoubling = 0.15;
  const double pooled =
      (degrees_of_freedom * variance + kUsualFreedom * kUsualNoise * kUsualNoise) /
      (degrees_of_freedom + kUsualFreedom);
  return stats::student_t(degrees_of_freedom + kUsualFreedom) *
         std::sqrt(pooled + doublings_beyond * kDriftPerDoubling * kDriftPerDoubling);
}

// The fit's uncertainty is the jackknife estimate, from the fits that each leave out one run. A new
// run's own noise is estimated by how far those fits missed the runs that they left out.
std::optional<Figure> figure_of(const auto& costing, const CostModel& model,
                                const std::vector<CostModel>& without_each,
                                const std::vector<double>& misses, double doublings_beyond) {
  const std::optional<double> ms = costing(model);
  if (!ms) return std::nullopt;
  if (misses.size() < 2) return Figure{*ms};
  double variance = 0;
  const auto runs = static_cast<double>(without_each.size());
  for (const CostModel& other : without_each) {
    const std::optional<double> other_ms = costing(other);
    if (!other_ms) return Figure{*ms};
    variance += (runs - 1) / runs * std::pow(std::log(*other_ms / *ms), 2);
  }
  for (const double miss : misses) variance += miss * miss / static_cast<double>(misses.size());
  const double reach =
      std::exp(reach_of(variance, static_cast<double>(misses.size() - 1), doublings_beyond));
  return Figure{*ms, *ms / reach, *ms * reach};
}

std::vector<OpShare> shares_of(const std::optional<OpCosts>& prompt,
                               const std::optional<OpCosts>& token) {
  constexpr double kLeastShare = 0.01;
  std::map<std::pair<std::string, std::string>, OpShare> by_op;
  const auto add = [&](const std::optional<OpCosts>& costs, std::optional<double> OpShare::*field) {
    if (!costs) return;
    std::map<std::pair<std::string, std::string>, double> sums;
    for (const auto& [group, ms] : *costs) sums[{group.op, group.backend}] += ms;
    const double total_ms = total_of(*costs);
    for (const auto& [key, ms] : sums) {
      const bool is_named = !key.first.empty() && ms >= kLeastShare * total_ms;
      const OpShare name = is_named ? OpShare{key.first, key.second} : OpShare{"all else"};
      OpShare& share = by_op.try_emplace({name.op, name.backend}, name).first->second;
      share.*field = (share.*field).value_or(0) + ms;
    }
  };
  add(prompt, &OpShare::prompt_ms);
  add(token, &OpShare::token_ms);
  std::vector<OpShare> shares;
  shares.reserve(by_op.size());
  for (const auto& [key, share] : by_op) shares.push_back(share);
  std::stable_sort(shares.begin(), shares.end(), [](const OpShare& left, const OpShare& right) {
    return std::pair(left.prompt_ms, left.token_ms) > std::pair(right.prompt_ms, right.token_ms);
  });
  return shares;
}

BatchPool all_but(const std::vector<BatchPool>& pools, std::optional<std::size_t> sample) {
  BatchPool kept;
  for (std::size_t place = 0; place < pools.size(); ++place) {
    if (place != sample) kept.add(pools[place]);
  }
  return kept;
}

// An engine with fixed shapes pads each prompt to a multiple of its shortest one.
void find_padding(const std::vector<Measured>& batches, Batching& batching) {
  if (std::ranges::none_of(batches, [](const Measured& one) { return one.batch.padding > 0; }))
    return;
  std::int64_t step = 0;
  for (const Measured& measured : batches) {
    const Batch& batch = measured.batch;
    if (!batch.is_prefill) continue;
    if (batch.tokens + batch.padding == 1) {
      batching.holds_last_token = true;
    } else {
      step = std::gcd(step, batch.tokens + batch.padding);
    }
  }
  batching.prompt_step = std::max<std::int64_t>(step, 1);
}

}  // namespace

void Prediction::add_up() {
  if (!first_token || !token_latency) return;
  const auto sum = [&](std::optional<double> once, std::optional<double> each) {
    return once && each ? std::optional(*once + *each * static_cast<double>(generate - 1))
                        : std::nullopt;
  };
  total = {sum(first_token->ms, token_latency->ms).value_or(0),
           sum(first_token->low, token_latency->low), sum(first_token->high, token_latency->high)};
}

void Predictor::check_setup(const std::string& name, const Properties& properties) {
  for (const char* key :
       {facts::kModelDescription, facts::kModelBytes, facts::kCpu, facts::kEngine, facts::kBuild,
        facts::kThreads, facts::kBatchThreads, facts::kFlashAttention, facts::kKeyCacheType,
        facts::kValueCacheType, facts::kMicroBatchSize, facts::kLevel}) {
    const auto found = properties.find(key);
    if (found == properties.end() || is_cut_to_context(properties, key)) continue;
    const auto& [other_name, value] = setup_.try_emplace(key, name, found->second).first->second;
    if (value == found->second) continue;
    throw std::runtime_error(fmt::format(
        "{} is {} in {}, but {} in {}. Give traces of one model with the same settings.", key,
        report::cell_text(value, ColumnKind::kText), other_name,
        report::cell_text(found->second, ColumnKind::kText), name));
  }
  for (const char* key : {facts::kMicroBatchSize, facts::kBatchSize, facts::kContextSize,
                          facts::kThreads, facts::kSmallestBlasBatch}) {
    if (const auto number = number_of(properties, key); number > number_of(largest_, key))
      largest_[key] = *number;
  }
}

void Predictor::add(const std::string& name, const BatchCosts& costs) {
  const Summary& summary = costs.summary;
  if (costs.batches.empty()) {
    throw std::runtime_error(
        name +
        " has no prefill or decode of a single sequence at a known depth. Give "
        "traces that `lmprof record` made of one prompt at a time.");
  }
  if (summary.recording.lost_events > 0 || summary.recording.is_damaged)
    throw std::runtime_error(name +
                             " has lost events, so its ops' costs are unknown. Record it again.");
  check_setup(name, summary.recording.properties);
  for (const Segment& segment : summary.segments) check_setup(name, segment.properties);
  cache_padding_ = std::gcd(cache_padding_, costs.cache_padding);
  if (const auto asked =
          harness::Command{summary.recording.command}.value_of({"-ub", "--ubatch-size"}))
    asked_micro_batch_ = std::atoll(asked->c_str());
  ++traces_;

  const BatchCost* last = nullptr;
  std::int64_t answer = 0;
  for (const BatchCost& batch : costs.batches) {
    if (last == nullptr || batch.segment != last->segment ||
        batch.depth != last->depth + last->tokens || (batch.is_prefill && !last->is_prefill))
      ++runs_;
    answer = batch.is_prefill ? 0 : answer + 1;
    longest_answer_ = std::max(longest_answer_, answer + 1);
    Measured& measured = batches_.emplace_back(Measured{
        {batch.is_prefill, batch.tokens, batch.depth, batch.padding}, {}, runs_ - 1, traces_ - 1});
    for (const auto& [group, ms] : batch.ms) measured.ms[costs.groups[group]] = ms;
    last = &batch;
  }
  for (const TokenRow& token : summary.tokens)
    (token.is_first ? first_rests_ms_ : later_rests_ms_)
        .push_back(token.latency_ms - token.evaluation_ms);
}

// The engine may report the batch length at which another back end takes over. Otherwise that is
// put midway between two measured lengths that used different back ends.
Batching Predictor::batching(std::int64_t prompt, std::vector<std::string>& notes) const {
  constexpr std::uint64_t kUsualPadding = 256;  // llama.cpp's; a single length suggests any divisor
  constexpr std::int64_t kUsualMicroBatch = 512;
  Batching batching;
  if (const auto seen = number_of(largest_, facts::kMicroBatchSize)) {
    const bool was_cut_down = !setup_.contains(facts::kMicroBatchSize);
    batching.micro_batch =
        was_cut_down ? std::max(*seen, asked_micro_batch_.value_or(kUsualMicroBatch)) : *seen;
    if (was_cut_down && !asked_micro_batch_ && prompt > batching.micro_batch)
      notes.push_back(
          fmt::format("No trace shows the micro-batch's limit, so it is taken as {} tokens.",
                      batching.micro_batch));
  } else if (const auto batch = number_of(largest_, facts::kBatchSize)) {
    batching.micro_batch = *batch;  // an engine that evaluates each batch whole
  }
  check_pieces(batching.micro_batch, prompt);
  for (const Measured& measured : batches_)
    check_pieces(batching.micro_batch, measured.batch.tokens);
  batching.threads = std::max<std::int64_t>(number_of(largest_, facts::kThreads).value_or(1), 1);
  find_padding(batches_, batching);
  if (cache_padding_ > 0)
    batching.cache_padding = static_cast<std::int64_t>(std::gcd(cache_padding_, kUsualPadding));

  std::map<std::int64_t, std::set<std::string>> backends;
  for (const Measured& measured : batches_) {
    if (!measured.batch.is_prefill) continue;
    for (const auto& [group, ms] : measured.ms)
      backends[std::min(measured.batch.tokens, batching.micro_batch)].insert(group.backend);
  }
  const std::optional<std::int64_t> known = number_of(largest_, facts::kSmallestBlasBatch);
  if (known) batching.cliffs.push_back(*known);
  const std::int64_t last_piece = batching.pieces_of({true, prompt}).back().tokens;
  for (auto below = backends.begin(); below != backends.end() && std::next(below) != backends.end();
       ++below) {
    const auto above = std::next(below);
    if (below->second == above->second || (known > below->first && known <= above->first)) continue;
    batching.cliffs.push_back((below->first + above->first + 1) / 2);
    if (last_piece > below->first && last_piece < above->first) {
      notes.push_back(
          fmt::format("The back ends change somewhere between {} and {} tokens, and the prediction "
                      "may be on the "
                      "wrong side. Add a trace with a prompt of {}.",
                      below->first, above->first, last_piece));
    }
  }
  std::sort(batching.cliffs.begin(), batching.cliffs.end());
  return batching;
}

// The jackknife sample that a batch belongs to: its trace, or its prompt if there is only one
// trace. Beyond 32, samples are pooled to bound the work.
std::size_t Predictor::sample_of(const Measured& measured) const {
  constexpr std::size_t kMaxSamples = 32;
  return (traces_ > 1 ? measured.trace : measured.run) % kMaxSamples;
}

std::vector<BatchPool> Predictor::pools_by_sample() const {
  std::vector<BatchPool> pools;
  for (const Measured& measured : batches_) {
    pools.resize(std::max(pools.size(), sample_of(measured) + 1));
    pools[sample_of(measured)].add(measured);
  }
  return pools;
}

std::vector<double> Predictor::misses(const std::vector<CostModel>& without_each,
                                      bool of_prefill) const {
  std::map<std::size_t, std::pair<double, double>> sums;
  std::map<std::pair<std::size_t, Batch>, std::optional<double>> known_ms;
  for (const Measured& measured : batches_) {
    if (measured.batch.is_prefill != of_prefill) continue;
    const std::size_t sample = sample_of(measured);
    const auto [known, is_new] = known_ms.try_emplace({sample, measured.batch});
    std::optional<double>& expected_ms = known->second;
    if (is_new) expected_ms = ms_of(without_each[sample].cost_of(measured.batch), 0);
    if (!expected_ms) continue;
    sums[sample].first += total_of(measured.ms);
    sums[sample].second += *expected_ms;
  }
  std::vector<double> logarithms;
  logarithms.reserve(sums.size());
  for (const auto& [sample, sum] : sums) logarithms.push_back(std::log(sum.first / sum.second));
  return logarithms;
}

std::optional<std::pair<double, double>> Predictor::lengths_run(const Batching& batching,
                                                                const Batch& wanted) const {
  const std::size_t regime = batching.regime_of(batching.pieces_of(wanted).front());
  std::set<std::int64_t> lengths;
  for (const Measured& measured : batches_) {
    if (batching.regime_of(batching.pieces_of(measured.batch).front()) == regime)
      lengths.insert(measured.batch.depth + measured.batch.tokens);
  }
  if (lengths.empty()) return std::nullopt;
  return std::pair(static_cast<double>(*lengths.begin()), static_cast<double>(*lengths.rbegin()));
}

// A fit is trusted beyond its measured lengths by the ratio of the longest to the shortest, within
// kNearest and kFarthest. Farther out the interval is dropped, because it can't show that the
// lengths were too much alike to tell the fit's terms apart.
void Predictor::check_reach(const Batching& batching, Prediction& result) const {
  const auto check = [&](const Batch& wanted, std::optional<Figure> Prediction::*figure) {
    const auto lengths = lengths_run(batching, wanted);
    if (!lengths || !(result.*figure)) return true;
    const auto [shortest, longest] = *lengths;
    const auto length = static_cast<double>(wanted.depth + wanted.tokens);
    const double reach = std::clamp(longest / shortest, kNearest, kFarthest);
    if (length <= longest * reach && length >= shortest / reach) return true;
    result.is_too_far = true;
    result.notes.push_back(
        fmt::format("This extrapolates too far for an interval: {}s of {} to {} tokens were run{}, "
                    "which speak for {:.0f} to {:.0f}. Add a trace nearer to {}.",
                    wanted.is_prefill ? "prompt" : "context", shortest, longest,
                    batching.cliffs.empty() ? "" : " on the same back ends",
                    std::ceil(shortest / reach), std::floor(longest * reach), length));
    return false;
  };
  const auto drop_interval = [](std::optional<Figure>& figure) {
    if (figure) figure = Figure{figure->ms};
  };
  if (!check({true, result.prompt}, &Prediction::first_token)) drop_interval(result.first_token);
  if (!check({false, 1, result.prompt + result.generate - 2}, &Prediction::token_latency)) {
    drop_interval(result.token_latency);
    drop_interval(result.last_token_latency);
  }
}

void Predictor::add_warnings(const Batching& batching, const CostModel& model,
                             Prediction& result) const {
  if (!result.first_token) {
    const std::vector<Batch> pieces = batching.pieces_of({true, result.prompt});
    const Batch& unknown = model.cost_of(pieces.front()) ? pieces.back() : pieces.front();
    result.notes.push_back(fmt::format(
        "The first token is not predicted: it needs a batch of {} tokens, and the traces hold none "
        "on the back ends that those use. Add one with a prompt of that length.",
        unknown.tokens));
  }
  if (!result.token_latency)
    result.notes.emplace_back("Later tokens are not predicted, since the traces generate none.");
  const auto lacks_interval = [](const std::optional<Figure>& figure) {
    return figure && !figure->low;
  };
  if (lacks_interval(result.first_token) || lacks_interval(result.token_latency)) {
    result.notes.emplace_back(
        "A figure without an interval rests on one run, whose noise is unknown. Give three traces "
        "or more, with prompts of different lengths.");
  } else if (traces_ == 1) {
    result.notes.emplace_back(
        "With one trace, the intervals leave out the noise from process to process.");
  }
  if (const auto context = number_of(largest_, facts::kContextSize);
      context && result.prompt + result.generate > *context)
    result.notes.push_back(
        fmt::format("It needs a larger context than the traces' {} tokens.", *context));
}

Prediction Predictor::predict(std::optional<std::int64_t> prompt,
                              std::optional<std::int64_t> generate) const {
  Prediction result{.traces = traces_};
  for (const Measured& measured : batches_) {
    std::int64_t& longest = measured.batch.is_prefill ? result.longest_prompt : result.deepest;
    longest = std::max(longest, measured.batch.depth + measured.batch.tokens);
  }
  result.prompt = prompt.value_or(std::max<std::int64_t>(result.longest_prompt, 1));
  result.generate = generate.value_or(longest_answer_);
  const Batching cuts = batching(result.prompt, result.notes);
  result.cliffs = cuts.cliffs;
  const std::vector<BatchPool> pools = pools_by_sample();
  const CostModel model(all_but(pools, std::nullopt), cuts);
  std::vector<CostModel> others;
  others.reserve(pools.size());
  for (std::size_t sample = 0; sample < pools.size(); ++sample)
    others.push_back(CostModel(all_but(pools, sample), cuts).merged());

  const double first_rest = mean_or_zero(first_rests_ms_);
  const double later_rest = mean_or_zero(later_rests_ms_);
  const auto first = [&](const CostModel& one) {
    return ms_of(one.cost_of_prompt(result.prompt), first_rest);
  };
  const auto later = [&](const CostModel& one) {
    return ms_of(mean_token_cost(one, result.prompt, result.generate), later_rest);
  };
  const auto last = [&](const CostModel& one) {
    return ms_of(
        one.cost_of({false, 1, result.prompt + std::max<std::int64_t>(result.generate - 2, 0)}),
        later_rest);
  };
  const std::vector<double> decode_misses = misses(others, false);
  const auto doublings_beyond = [&](const Batch& wanted) {
    const auto length =
        static_cast<double>(std::max<std::int64_t>(wanted.depth + wanted.tokens, 1));
    const auto [shortest, longest] = lengths_run(cuts, wanted).value_or(std::pair(length, length));
    return std::log2(std::max({1.0, length / longest, shortest / length}));
  };
  const double deeper = doublings_beyond({false, 1, result.prompt + result.generate - 2});
  result.first_token = figure_of(first, model, others, misses(others, true),
                                 doublings_beyond({true, result.prompt}));
  result.token_latency = figure_of(later, model, others, decode_misses, deeper);
  result.last_token_latency = figure_of(last, model, others, decode_misses, deeper);
  add_warnings(cuts, model, result);
  check_reach(cuts, result);
  result.add_up();
  result.ops = shares_of(model.cost_of_prompt(result.prompt),
                         mean_token_cost(model, result.prompt, result.generate));
  return result;
}

}  // namespace lmprof::predict
