// Predicts latency from traces, allowing for those that other load or heat disturbed.
#pragma once

#include "experiment/predict/prediction.h"

namespace lmprof::predict {

struct NamedCosts {
  std::string name;
  analysis::BatchCosts costs;
};

// Leaves out the disturbed traces if enough others remain, and otherwise widens the intervals by
// what those may have lost. Throws std::runtime_error.
Prediction predict_from(const std::vector<NamedCosts>& traces, std::optional<std::int64_t> prompt,
                        std::optional<std::int64_t> generate);

}  // namespace lmprof::predict
