// Costs each matrix of the model at its type's rate, and adds attention and the small ops.
#include "experiment/predict/what_if.h"

#include <fmt/format.h>

#include <numeric>

#include "engines/all.h"
#include "facts/facts.h"
#include "report/wording.h"
#include "stats/averages.h"

namespace lmprof::predict {
namespace {

using engines::ModelShape;
using engines::Part;

// Half of a 95% interval, for what another shape changes that no trace shows. `scripts/bench
// what-if` checks how often they hold.
constexpr double kDecodeDoubt = 0.12;
constexpr double kPromptDoubt = 0.2;
constexpr double kMemoryDoubt = 0.045;

std::string fact_of(const Rates& rates, const char* key) {
  const auto found = rates.facts.find(key);
  return found != rates.facts.end() ? report::cell_text(found->second, analysis::ColumnKind::kText)
                                    : "";
}

double number_in(const Rates& rates, const char* key, double otherwise) {
  const std::optional<std::int64_t> number = analysis::number_of(rates.facts, key);
  return number > 0 ? static_cast<double>(*number) : otherwise;
}

void check_alike(const std::vector<Rates>& traces) {
  for (const char* key :
       {facts::kCpu, facts::kEngine, facts::kBuild, facts::kThreads, facts::kBatchThreads}) {
    for (const Rates& other : traces) {
      if (fact_of(other, key) == fact_of(traces[0], key)) continue;
      throw std::runtime_error(fmt::format(
          "{} is {} in {}, but {} in {}. Give traces of one engine and device, with the same "
          "threads.",
          key, fact_of(traces[0], key), traces[0].name, fact_of(other, key), other.name));
    }
  }
}

// A time as the sum of pieces, each of which several traces may estimate.
class Sum {
 public:
  // Returns whether any trace had an estimate.
  bool add(const std::vector<Rates>& traces, auto estimate_by) {
    std::vector<double> estimates;
    for (const Rates& rates : traces) {
      if (const std::optional<double> ms = estimate_by(rates)) estimates.push_back(*ms);
    }
    is_whole_ &= !estimates.empty();
    if (estimates.empty()) return false;
    const double median = stats::median(estimates);
    for (double& ms : estimates) ms = std::abs(ms - median);
    // Runs differ as a whole, so the pieces' errors add up. With fewer than three, they may agree
    // by chance.
    const double noise = estimates.size() >= 3 ? 1.5 * stats::median(estimates) : 0.2 * median;
    ms_ += median;
    error_ms_ += 2 * noise / std::sqrt(static_cast<double>(estimates.size()));
    return true;
  }

  std::optional<Figure> figure(double doubt, bool has_interval) const {
    if (!is_whole_ || !(ms_ > 0)) return std::nullopt;
    const double reach = std::min(0.99, std::hypot(doubt, error_ms_ / ms_));
    return has_interval ? Figure{ms_, ms_ * (1 - reach), ms_ * (1 + reach)} : Figure{ms_};
  }

 private:
  double ms_ = 0;
  double error_ms_ = 0;
  bool is_whole_ = true;
};

class Estimator {
 public:
  Estimator(const std::vector<Rates>& traces, Question question)
      : traces_(&traces),
        files_(&engines::named(fact_of(traces[0], facts::kEngine)).model_files),
        shape_(files_->read(question.model)) {
    const Rates& first = traces[0];
    for (const auto& type : {question.weight_type, question.cache_type}) {
      if (type && files_->bytes_of_type(*type) == 0)
        throw std::runtime_error(
            *type + " is no type of this engine. Give one such as q4_0, q4_K, q8_0 or f16.");
    }
    for (ModelShape::Matrix& matrix : shape_.matrices) {
      if (matrix.part != Part::kRouter) matrix.type = question.weight_type.value_or(matrix.type);
    }
    cache_type_ =
        *(question.cache_type = question.cache_type.value_or(fact_of(first, facts::kKeyCacheType)));
    prompt_ = static_cast<double>(*(question.prompt = question.prompt.value_or(
                                        std::llround(std::max(1.0, first.longest_prompt)))));
    answer_ = static_cast<double>(*(question.generate = question.generate.value_or(32)));
    context_ =
        static_cast<double>(*(question.context = question.context.value_or(std::llround(std::max(
                                  prompt_ + answer_, number_in(first, facts::kContextSize, 0))))));
    if (prompt_ + answer_ > context_)
      throw std::runtime_error(
          "the prompt and the answer don't fit the context. Give a larger --context.");
    // The engine lowers it to a short context, which says nothing about a longer one.
    batch_ = number_in(first, facts::kMicroBatchSize, kUsualBatch);
    if (batch_ >= number_in(first, facts::kRequestedContextSize, analysis::kNever))
      batch_ = std::max(batch_, kUsualBatch);
    batch_ = std::min(batch_, prompt_);
    result_ = {std::move(question), traces.size()};
  }

  WhatIf estimate() {
    const bool has_interval = is_within_reach();
    Sum token;
    add_batch(token, &Rates::decode, 1, [](const ModelShape::Matrix&) { return true; });
    add_rest(token, &Rates::decode, 1, prompt_ + answer_ / 2);
    result_.token_latency = token.figure(kDecodeDoubt, has_interval);
    // Past the last layer's attention, only the prompt's last token goes on.
    const auto is_for_last = [&](const ModelShape::Matrix& matrix) {
      return prompt_ < 2 || matrix.part == Part::kHead ||
             (matrix.layer + 1 == shape_.layers && matrix.part != Part::kProjections);
    };
    Sum first;
    add_batch(first, &Rates::decode, 1, is_for_last);
    add_batch(first, &Rates::prefill, prompt_, std::not_fn(is_for_last));
    add_rest(first, prompt_ < 2 ? &Rates::decode : &Rates::prefill, prompt_, (prompt_ + 1) / 2);
    result_.first_token = first.figure(kPromptDoubt, has_interval);
    add_memory();
    name_missing_rates();
    return std::move(result_);
  }

 private:
  static constexpr double kUsualBatch = 512;
  using Phase = PhaseRates Rates::*;

  // Another back end may take over from some length of batch.
  bool speaks_for(const Rates& rates, Phase phase) const {
    const double blas_from = number_in(rates, facts::kSmallestBlasBatch, analysis::kNever);
    return phase == &Rates::decode || (rates.prompt_tokens >= blas_from) == (batch_ >= blas_from);
  }

  void add_batch(Sum& sum, Phase phase, double tokens, auto counts) {
    std::map<std::string, std::vector<double>> terms_by_type;
    for (const ModelShape::Matrix& matrix : shape_.matrices) {
      if (matrix.part == Part::kEmbedding || !counts(matrix)) continue;
      const std::vector<double> terms =
          terms_of_multiplication(matrix.inputs, matrix.outputs, tokens);
      // A router's weights are floats, and too few to matter.
      if (matrix.part == Part::kRouter) continue;
      std::vector<double>& all = terms_by_type.try_emplace(matrix.type, terms.size()).first->second;
      for (std::size_t place = 0; place < terms.size(); ++place)
        all[place] += matrix.copies_used * terms[place];
    }
    for (const auto& of_type : terms_by_type) {
      const bool is_known = sum.add(*traces_, [&](const Rates& rates) -> std::optional<double> {
        const auto factors = (rates.*phase).by_weight_type.find(of_type.first);
        if (factors == (rates.*phase).by_weight_type.end() || !speaks_for(rates, phase))
          return std::nullopt;
        return std::inner_product(factors->second.begin(), factors->second.end(),
                                  of_type.second.begin(), 0.0);
      });
      if (!is_known) missing_types_.insert(of_type.first);
    }
  }

  // Without flash attention, each token goes through the whole cache up to its batch's padded end.
  void add_rest(Sum& sum, Phase phase, double tokens, double depth) {
    constexpr double kPadding = 256;
    const bool is_prompt = phase == &Rates::prefill;
    const double padded =
        std::ceil((is_prompt ? (prompt_ + batch_) / 2 : depth) / kPadding) * kPadding;
    lacks_cache_type_ |= !sum.add(*traces_, [&](const Rates& rates) -> std::optional<double> {
      if (fact_of(rates, facts::kKeyCacheType) != cache_type_ ||
          (rates.*phase).attention_ms_per_flop == 0)
        return std::nullopt;
      const double positions = fact_of(rates, facts::kFlashAttention) == "off" ? padded : depth;
      return (rates.*phase).attention_ms_per_flop * 2 * shape_.head_numbers * positions * tokens;
    });
    sum.add(*traces_, [&](const Rates& rates) {
      // One token's small ops take as long as starting them does, and a prompt's as their width.
      const double wider = shape_.width / rates.width;
      return shape_.layers *
                 ((rates.*phase).small_ops_ms * tokens * (is_prompt ? wider : std::sqrt(wider)) +
                  (rates.*phase).host_ms * std::ceil(tokens / batch_)) +
             rates.sampling_ms * shape_.vocabulary / rates.vocabulary;
    });
  }

  bool is_within_reach() {
    constexpr double kLargerThanCaches = 48 << 20;
    const auto note_unless = [&](bool holds, std::string why) {
      if (!holds) result_.notes.push_back(std::move(why) + ", so the times have no interval.");
      return holds;
    };
    const bool is_modelled =
        note_unless(shape_.unmodelled.empty(),
                    "The model has " + shape_.unmodelled + ", which is taken for plain attention");
    const bool is_dense = note_unless(
        std::ranges::count(shape_.matrices, Part::kExperts, &ModelShape::Matrix::part) == 0,
        "Its experts are taken to run as fast as one large matrix does");
    const bool streams = note_unless(
        std::ranges::all_of(
            *traces_, [&](const Rates& rates) { return rates.weight_bytes >= kLargerThanCaches; }),
        "A trace's model is so small that the processor's caches may hold it");
    const bool is_near =
        note_unless(std::ranges::any_of(*traces_,
                                        [&](const Rates& rates) {
                                          return rates.prompt_tokens <= 4 * batch_ &&
                                                 batch_ <= 4 * rates.prompt_tokens &&
                                                 prompt_ <= 4 * rates.longest_prompt;
                                        }),
                    "No trace has a prompt of about this length");
    return is_modelled && is_dense && streams && is_near;
  }

  // The memory that grows with a model apart from its weights and cache: the part of the compute
  // buffer that a batch touches, and the tokenizer.
  static double working_bytes(double tokens, double width, double widest, double vocabulary) {
    constexpr double kBytesAWord = 110;
    return tokens * sizeof(float) * (2 * widest + 4 * width) + vocabulary * kBytesAWord;
  }

  void add_memory() {
    const Rates& first = traces_->front();
    double copied_bytes = 0;
    double widest = 0;
    result_.weight_bytes = shape_.other_bytes;
    for (const ModelShape::Matrix& matrix : shape_.matrices) {
      const double bytes =
          matrix.inputs * matrix.outputs * matrix.copies * files_->bytes_of_type(matrix.type);
      const auto copies = [&](const Rates& rates) {
        return rates.maps_file && rates.copied_types.contains(matrix.type);
      };
      if (!matrix.is_shared) result_.weight_bytes += bytes;
      if (matrix.part != Part::kEmbedding && first.maps_file &&
          std::ranges::any_of(*traces_, copies))
        copied_bytes += bytes;
      if (matrix.layer >= 0) widest = std::max(widest, matrix.outputs * matrix.copies_used);
    }
    result_.cache_bytes = shape_.cache_numbers * context_ * files_->bytes_of_type(cache_type_);
    if (const double bytes = number_in(first, facts::kMemoryBytes, 0); bytes > 0)
      result_.device_bytes = bytes;
    std::vector<double> programs;
    for (const Rates& rates : *traces_) {
      if (!rates.peak_bytes) continue;
      programs.push_back(
          *rates.peak_bytes - (rates.maps_file ? rates.weight_bytes : 0) - rates.copied_bytes -
          rates.cache_bytes -
          working_bytes(rates.prompt_tokens, rates.width, rates.widest, rates.vocabulary));
    }
    if (programs.empty()) {
      result_.notes.emplace_back(
          "The traces don't show the model being loaded, so its memory is not predicted.");
      return;
    }
    const double needed = std::max(0.0, stats::median(programs)) + result_.weight_bytes +
                          result_.cache_bytes +
                          working_bytes(batch_, shape_.width, widest, shape_.vocabulary);
    const double peak = needed + copied_bytes;
    result_.needed_bytes = needed;
    result_.peak = shape_.unmodelled.empty() && missing_types_.empty()
                       ? Size{peak, peak * (1 - kMemoryDoubt), peak * (1 + kMemoryDoubt)}
                       : Size{peak};
  }

  void name_missing_rates() {
    const std::string threads = fact_of(traces_->front(), facts::kThreads);
    const auto prompt = static_cast<int>(std::min(batch_, kUsualBatch));
    for (const std::string& type : missing_types_) {
      const bool has_type = std::ranges::any_of(
          *traces_, [&](const Rates& rates) { return rates.decode.by_weight_type.contains(type); });
      result_.notes.push_back(fmt::format("The traces lack a rate for weights of type {}{}.", type,
                                          has_type ? " in a prompt of this length" : ""));
      result_.commands.push_back(files_->measuring_command(type, "", threads, prompt));
    }
    if (!lacks_cache_type_) return;
    result_.notes.push_back("The traces lack a rate for attention on a cache of type " +
                            cache_type_ + ".");
    result_.commands.push_back(files_->measuring_command("", cache_type_, threads, prompt));
  }

  const std::vector<Rates>* traces_;
  const engines::ModelFiles* files_;
  ModelShape shape_;
  std::string cache_type_;
  double prompt_ = 0;
  double answer_ = 0;
  double context_ = 0;
  double batch_ = 0;  // the most tokens at once
  std::set<std::string> missing_types_;
  bool lacks_cache_type_ = false;
  WhatIf result_;
};

}  // namespace

WhatIf predict_model(const std::vector<Rates>& traces, Question question) {
  check_alike(traces);
  return Estimator(traces, std::move(question)).estimate();
}

}  // namespace lmprof::predict
