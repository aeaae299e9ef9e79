// Latency at lengths that were not run, from traces of one model with one set of settings.
#pragma once

#include "experiment/predict/cost_model.h"

namespace lmprof::predict {

struct Figure {
  double ms = 0;
  std::optional<double> low;  // of a 95% interval for one new run
  std::optional<double> high;
};

struct OpShare {
  std::string op;
  std::string backend;
  std::optional<double> prompt_ms;
  std::optional<double> token_ms;
};

struct Prediction {
  std::int64_t prompt = 0;
  std::int64_t generate = 0;
  std::size_t traces = 0;
  std::int64_t longest_prompt = 0;  // the longest in the traces
  std::int64_t deepest = 0;
  std::optional<Figure> first_token;
  std::optional<Figure> token_latency;  // the mean over the answer
  std::optional<Figure> last_token_latency;
  std::optional<Figure> total;
  std::vector<OpShare> ops;
  std::vector<std::int64_t> cliffs;
  bool is_too_far = false;
  std::vector<std::string> disturbed_traces;
  bool is_disturbed = false;  // the fit includes the disturbed traces
  std::vector<std::string> notes;

  // Sets the total from the other figures.
  void add_up();
};

class Predictor {
 public:
  // Both throw std::runtime_error.
  void add(const std::string& name, const analysis::BatchCosts& costs);
  // Without a length, it takes the longest that was run.
  Prediction predict(std::optional<std::int64_t> prompt,
                     std::optional<std::int64_t> generate) const;

 private:
  void check_setup(const std::string& name, const analysis::Properties& properties);
  Batching batching(std::int64_t prompt, std::vector<std::string>& notes) const;
  // The shortest and longest lengths that were run on the back ends which `wanted` needs.
  std::optional<std::pair<double, double>> lengths_run(const Batching& batching,
                                                       const Batch& wanted) const;
  void check_reach(const Batching& batching, Prediction& result) const;
  void add_warnings(const Batching& batching, const CostModel& model, Prediction& result) const;
  std::size_t sample_of(const Measured& measured) const;
  std::vector<BatchPool> pools_by_sample() const;
  std::vector<double> misses(const std::vector<CostModel>& without_each, bool of_prefill) const;

  std::vector<Measured> batches_;
  std::size_t traces_ = 0;
  std::size_t runs_ = 0;
  // By property: the first trace that had it, and its value.
  std::map<std::string, std::pair<std::string, analysis::Value>> setup_;
  analysis::Properties largest_;
  // From -ub; used if the engine lowered it in every trace.
  std::optional<std::int64_t> asked_micro_batch_;
  std::uint64_t cache_padding_ = 0;
  std::vector<double> first_rests_ms_;  // each token's latency minus its evaluation time
  std::vector<double> later_rests_ms_;
  std::int64_t longest_answer_ = 0;
};

}  // namespace lmprof::predict
