// What one trace shows of how fast its device does each kind of work, apart from the model's size.
#pragma once

#include <set>

#include "analysis/summary.h"
#include "engines/model_shape.h"

namespace lmprof::predict {

// A multiplication's milliseconds are these factors times `terms_of_multiplication`.
using Factors = std::vector<double>;
std::vector<double> terms_of_multiplication(double inputs, double outputs, double tokens);

struct PhaseRates {
  std::map<std::string, Factors> by_weight_type;
  double attention_ms_per_flop = 0;
  double small_ops_ms = 0;  // for a token in a layer
  double host_ms = 0;       // for a batch in a layer
};

struct Rates {
  std::string name;  // of the trace
  analysis::Properties facts;
  PhaseRates decode;
  PhaseRates prefill;
  double prompt_tokens = 0;  // in a batch
  double longest_prompt = 0;
  double sampling_ms = 0;  // for a token, with all else between two steps
  // Of the model that ran.
  double width = 0;
  double widest = 0;
  double vocabulary = 0;
  double weight_bytes = 0;
  std::optional<double> peak_bytes;
  double copied_bytes = 0;  // of weights that the engine holds apart from a mapped file
  bool maps_file = false;
  std::set<std::string> copied_types;
  double cache_bytes = 0;
};

// Throws std::runtime_error if the trace has no ops on the CPU of a single model.
Rates rates_in(const std::string& name, const analysis::Summary& summary);

}  // namespace lmprof::predict
