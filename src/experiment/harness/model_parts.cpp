// Splits a token's time into the parts of the model and what lies around them.
#include "experiment/harness/model_parts.h"

#include <algorithm>
#include <numeric>

#include "experiment/harness/metrics.h"

namespace lmprof::harness {
namespace {

// How long a token waited for the model. The phase's own mean would split a batch among its
// sequences, and count steps that gave no token, such as MNN's last.
std::optional<double> evaluation_ms_of(const analysis::Summary& summary) {
  double ms = 0;
  double tokens = 0;
  for (const analysis::TokenRow& token : summary.tokens) {
    if (token.is_first) continue;
    ms += token.evaluation_ms;
    ++tokens;
  }
  return ms > 0 ? std::optional(ms / tokens) : std::nullopt;
}

void add_rest_of_token(const analysis::Summary& summary, double decode_ms, PartTimes& times) {
  double between = find_metric(analysis::kDecode)->read(summary).value_or(0) - decode_ms;
  for (const char* name : {analysis::kSampling, analysis::kDetokenize}) {
    const analysis::PhaseTotal* phase = summary.totals.phase(name);
    const double tokens = tokens_of(summary.totals, name);
    if (phase == nullptr || tokens == 0) continue;
    times[name] = phase->total_ms / tokens;
    between -= times[name];
  }
  times[kBetweenPhases] = std::max(0.0, between);
}

double elements_of(const analysis::Shape& shape) {
  return std::accumulate(shape.dims.begin(), shape.dims.end(), 1.0, std::multiplies<double>());
}

// The input that has an element for each pair of the vector's and the output's, or packs up to
// eight in one. Null if the op is no product, or if its engine doesn't show its packed weights.
const analysis::Shape* weight_of(const analysis::KernelTotal& kernel) {
  constexpr double kLeastElements = 32;
  if (kernel.inputs.size() < 2) return nullptr;
  const auto largest = std::ranges::max_element(kernel.inputs, {}, elements_of);
  const double in = elements_of(kernel.inputs[largest == kernel.inputs.begin() ? 1 : 0]);
  // PyTorch's ops come without their output.
  const double out =
      kernel.output ? elements_of(*kernel.output) : elements_of(*largest) / std::max(in, 1.0);
  const bool is_product =
      std::min(in, out) >= kLeastElements && 8 * elements_of(*largest) >= in * out;
  return is_product ? &*largest : nullptr;
}

}  // namespace

PartTimes part_times_of(const analysis::Summary& summary, const std::string& phase) {
  const analysis::PhaseTotal* total = summary.totals.phase(phase);
  const double tokens = tokens_of(summary.totals, phase);
  if (tokens == 0 || total->split.kernels_ms == 0 || summary.recording.lost_events > 0) return {};
  PartTimes times;
  double ops_ms = 0;
  for (const analysis::PartTotal& part : summary.totals.parts) {
    if (part.phase != phase) continue;
    times[name_of(part.part)] += part.total_ms;
    ops_ms += part.total_ms;
  }
  if (ops_ms == 0 || total->total_ms <= 0) return {};
  // Ops that ran side by side share the time that passed.
  const analysis::TimeSplit& split = total->split;
  for (auto& [part, ms] : times) ms *= split.kernels_ms / ops_ms;
  times[kOutsideOps] = std::max(0.0, total->total_ms - split.kernels_ms - split.unobserved_ms);
  if (split.unobserved_ms > 0) times[kUnobserved] = split.unobserved_ms;
  const bool is_decode = phase == analysis::kDecode;
  const double token_ms =
      (is_decode ? evaluation_ms_of(summary) : std::nullopt).value_or(total->total_ms / tokens);
  for (auto& [row, ms] : times) ms *= token_ms / total->total_ms;
  if (is_decode) add_rest_of_token(summary, token_ms, times);
  return times;
}

bool is_unassigned(const std::string& row) {
  return row == name_of(engines::Part::kOther) || row == kUnobserved;
}

bool is_after_model(const std::string& row) {
  return row == kBetweenPhases || row == analysis::kSampling || row == analysis::kDetokenize;
}

bool is_named_part(const std::string& row) {
  return !is_unassigned(row) && !is_after_model(row) && row != kOutsideOps;
}

double doubtful_ms(const PartTimes& own, const PartTimes& rival, const std::string& row) {
  double doubtful = 0;
  for (const auto& [other, ms] : own) {
    // Sampling that is not seen lies between the phases, or in decode but outside its ops.
    const bool may_be_in_row = row == kOutsideOps || is_after_model(other) == is_after_model(row);
    if (may_be_in_row && (!rival.contains(other) || is_unassigned(other))) doubtful += ms;
  }
  return doubtful;
}

std::set<std::string> weight_types_of(const analysis::Summary& summary) {
  using enum engines::Part;
  std::set<std::string> types;
  for (const analysis::KernelTotal& kernel : summary.totals.kernels) {
    const engines::Part part = kernel.part.value_or(kOther);
    const bool has_weights =
        part == kProjections || part == kMlp || part == kExperts || part == kHead;
    if (!has_weights || kernel.phase != analysis::kDecode) continue;
    if (const analysis::Shape* weight = weight_of(kernel)) types.insert(weight->type);
  }
  return types;
}

}  // namespace lmprof::harness
