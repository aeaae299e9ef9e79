// `predict --model`: the speed and the memory of a model that was never run, from its header and
// the rates in traces of another one on the same device.
#pragma once

#include "experiment/predict/prediction.h"
#include "experiment/predict/rates.h"

namespace lmprof::predict {

struct Question {
  std::string model;  // its file
  std::optional<std::string> weight_type;
  std::optional<std::string> cache_type;
  std::optional<std::int64_t> context;
  std::optional<std::int64_t> prompt;
  std::optional<std::int64_t> generate;
};

struct Size {
  double bytes = 0;
  std::optional<double> low;  // of a 95% interval
  std::optional<double> high;
};

struct WhatIf {
  Question question;  // with what was left out filled in, but for `weight_type`
  std::size_t traces = 0;
  std::optional<Figure> first_token;  // their intervals are for the median of several runs
  std::optional<Figure> token_latency;
  double weight_bytes = 0;
  double cache_bytes = 0;
  std::optional<Size> peak;  // resident; a mapped file counts beside a copy of its weights
  std::optional<double> needed_bytes;
  std::optional<double> device_bytes;
  std::vector<std::string> notes;
  std::vector<std::string> commands;  // that measure the rates which the traces lack

  std::optional<bool> fits() const {
    return needed_bytes && device_bytes ? std::optional(*needed_bytes < *device_bytes)
                                        : std::nullopt;
  }
};

// There must be a trace. Throws std::runtime_error.
WhatIf predict_model(const std::vector<Rates>& traces, Question question);

}  // namespace lmprof::predict
