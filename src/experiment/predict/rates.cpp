// Fits the rates to a trace's kernels.
#include "experiment/predict/rates.h"

#include "analysis/overview.h"
#include "analysis/totals/kernel_totals.h"
#include "engines/all.h"
#include "facts/facts.h"
#include "stats/least_squares.h"
#include "trace/quantities.h"

namespace lmprof::predict {
namespace {

using analysis::KernelTotal;

// Null unless it multiplies with a single matrix of weights.
const analysis::Shape* weights_of(const KernelTotal& kernel) {
  const engines::OpTraits traits = traits_of(kernel);
  const bool has_weights = traits.multiplies && kernel.part != engines::Part::kAttention &&
                           kernel.roofline.flops > 0 && !kernel.inputs.empty() &&
                           kernel.inputs[0].dims.size() >= 2;
  return has_weights ? kernel.inputs.data() : nullptr;
}

PhaseRates phase_rates(const analysis::Totals& totals, const char* name, double layers) {
  const analysis::PhaseTotal* phase = totals.phase(name);
  if (phase == nullptr || phase->tokens == 0) return {};
  std::map<std::string, std::vector<stats::Equation>> equations;
  analysis::Roofline attention;
  double small_ms = 0;
  for (const KernelTotal& kernel : totals.kernels) {
    if (kernel.phase != name) continue;
    if (const analysis::Shape* weights = weights_of(kernel)) {
      const auto inputs = static_cast<double>(weights->dims[0]);
      const auto outputs = static_cast<double>(weights->dims[1]);
      const auto runs = static_cast<double>(kernel.count);
      const double tokens = kernel.roofline.flops / (2 * inputs * outputs * runs);
      // A prompt's last layer and output head work on one token, at decode's rate.
      if (name == std::string_view(analysis::kDecode) || tokens > 1.5)
        equations[weights->type].push_back({terms_of_multiplication(inputs, outputs, tokens),
                                            kernel.total_ms / runs, 1 / (inputs * outputs)});
    } else if (traits_of(kernel).attends) {
      attention.flops += kernel.roofline.flops;
      attention.counted_ms += kernel.total_ms;
    } else {
      small_ms += kernel.total_ms;
    }
  }
  PhaseRates rates{
      .attention_ms_per_flop = attention.flops > 0 ? attention.counted_ms / attention.flops : 0,
      .small_ops_ms = small_ms / layers / static_cast<double>(phase->tokens),
      .host_ms =
          (phase->total_ms - phase->split.kernels_ms) / layers / static_cast<double>(phase->count)};
  for (const auto& [type, some] : equations) rates.by_weight_type[type] = stats::fit_costs(some);
  return rates;
}

// An engine copies the weights of those types that it lays out anew. They are found as the types
// whose sizes add up to the copy.
void find_copies(const analysis::Summary& summary, const engines::ModelFiles& files, Rates& rates) {
  for (const analysis::SensorTotal& buffer : summary.sensors) {
    if (buffer.quantity != trace::quantities::kWeights.name) continue;
    const bool is_mapped = buffer.subject.ends_with(files.mapped_buffers);
    rates.maps_file |= is_mapped;
    rates.copied_bytes += is_mapped ? 0 : buffer.max.value_or(0);
  }
  std::map<std::string, double> bytes_by_type;
  for (const KernelTotal& kernel : summary.totals.kernels) {
    const analysis::Shape* weights =
        kernel.phase == analysis::kDecode ? weights_of(kernel) : nullptr;
    if (weights == nullptr) continue;
    bytes_by_type[weights->type] +=
        kernel.roofline.streamed_bytes /
        static_cast<double>(summary.totals.phase(analysis::kDecode)->count);
    const auto outputs = static_cast<double>(weights->dims[1]);
    if (kernel.part == engines::Part::kHead) {
      rates.width = static_cast<double>(weights->dims[0]);
      rates.vocabulary = outputs;
    } else {
      rates.widest = std::max(rates.widest, outputs);
    }
  }
  std::multimap<double, std::string, std::greater<>> largest_first;
  for (const auto& [type, bytes] : bytes_by_type) largest_first.emplace(bytes, type);
  double left = 1.02 * rates.copied_bytes;
  for (const auto& [bytes, type] : largest_first) {
    if (bytes > left) continue;
    left -= bytes;
    rates.copied_types.insert(type);
  }
}

}  // namespace

// The weights themselves, a cost for each call, and preparing each token's input.
std::vector<double> terms_of_multiplication(double inputs, double outputs, double tokens) {
  return {inputs * outputs * tokens, tokens > 1.5 ? outputs * tokens : 1,
          tokens > 1.5 ? inputs * tokens : 0};
}

Rates rates_in(const std::string& name, const analysis::Summary& summary) {
  Rates rates{name, analysis::shared_properties(summary)};
  const engines::ModelFiles& files =
      engines::named(analysis::text_of(rates.facts, facts::kEngine)).model_files;
  const auto layers =
      static_cast<double>(analysis::number_of(rates.facts, facts::kLayers).value_or(0));
  const analysis::Totals& totals = summary.totals;
  if (files.read != nullptr && layers > 0 && summary.gpus.empty() &&
      summary.recording.lost_events == 0 && totals.drafts.offered == 0 && totals.token_latency &&
      totals.generated_per_second) {
    rates.decode = phase_rates(totals, analysis::kDecode, layers);
    rates.prefill = phase_rates(totals, analysis::kPrefill, layers);
  }
  const analysis::PhaseTotal* decode = totals.phase(analysis::kDecode);
  if (!rates.decode.by_weight_type.empty()) find_copies(summary, files, rates);
  if (rates.vocabulary == 0 || decode->tokens != decode->count) {
    throw std::runtime_error(
        name + " has no rates to go by. Give a whole trace of " +
        engines::names_of_those(
            [](const auto& engine) { return engine.model_files.read != nullptr; }, "or") +
        " on the CPU that generates one answer at a time, and is not of --level phase.");
  }
  if (const analysis::PhaseTotal* prefill = totals.phase(analysis::kPrefill))
    rates.prompt_tokens =
        static_cast<double>(prefill->tokens) / static_cast<double>(prefill->count);
  rates.longest_prompt = rates.prompt_tokens;
  for (const analysis::RequestRow& request : summary.requests)
    rates.longest_prompt =
        std::max(rates.longest_prompt, static_cast<double>(request.prompt_tokens));
  rates.sampling_ms = std::max(0.0, 1000 / totals.generated_per_second.value_or(0) -
                                        decode->total_ms / static_cast<double>(decode->tokens));
  rates.weight_bytes =
      static_cast<double>(analysis::number_of(rates.facts, facts::kModelBytes).value_or(0));
  if (rates.maps_file || rates.copied_bytes > 0) rates.peak_bytes = summary.memory.peak_bytes;
  rates.cache_bytes = summary.memory.kv_cache_bytes.value_or(0);
  return rates;
}

}  // namespace lmprof::predict
