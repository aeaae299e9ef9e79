// Each op's cost as a function of a batch's length and depth, fitted apart for each set of back
// ends.
#pragma once

#include <limits>

#include "analysis/batch_costs.h"

namespace lmprof::predict {

struct Batch {
  bool is_prefill = false;
  std::int64_t tokens = 1;
  std::int64_t depth = 0;
  std::int64_t padding = 0;
  auto operator<=>(const Batch&) const = default;
};

using OpCosts = std::map<analysis::OpGroup, double>;
double total_of(const OpCosts& costs);

struct Measured {
  Batch batch;
  OpCosts ms;
  std::size_t run = 0;  // a run is one prompt and its answer
  std::size_t trace = 0;
};

// Measured batches, added up by shape. Those of one shape have the same terms, so one equation for
// their mean gives the same fit as one for each. A server's million have a few thousand shapes.
struct BatchPool {
  struct Times {
    double count = 0;
    double mean = 0;
    double scatter = 0;  // the sum of their squared distances from the mean

    void add(const Times& more);
  };
  struct Alike {
    double count = 0;
    std::map<analysis::OpGroup, Times> groups;  // in the batches that have each
  };
  using Shapes = std::map<Batch, Alike>;

  void add(const Measured& measured);
  void add(const BatchPool& more);

  Shapes shapes;
};

// How the engine cuts up a prompt.
struct Batching {
  std::int64_t micro_batch = std::numeric_limits<std::int32_t>::max();
  std::int64_t cache_padding = 1;
  std::vector<std::int64_t> cliffs;  // sorted batch lengths at which other back ends take over
  std::int64_t threads = 1;          // in decode
  std::int64_t prompt_step = 1;      // a prompt is padded to a multiple of it
  bool holds_last_token = false;     // for a batch of its own, which is not padded

  // Splits a batch into micro-batches.
  std::vector<Batch> pieces_of(const Batch& batch) const;
  // Which fit applies: 0 for decode, and from 1 up, one for each range of lengths between cliffs.
  std::size_t regime_of(const Batch& piece) const;
};

class CostModel {
 public:
  CostModel(const BatchPool& batches, Batching batching);

  // Returns nullopt if one of the micro-batches is in a regime that has no measurements.
  std::optional<OpCosts> cost_of(const Batch& batch) const;
  // The same for a whole prompt, as the engine would pad it.
  std::optional<OpCosts> cost_of_prompt(std::int64_t tokens) const;
  // A model with the same totals, in which the ops whose costs have one form are one group. So its
  // answers take the same time however many ops there are.
  CostModel merged() const;

 private:
  // What an op's cost is modelled on: its shapes, or the code paths of ggml's CPU flash attention.
  enum class Form { kShapes, kCpuPaths };
  struct Fit {
    Form form = Form::kShapes;
    std::vector<double> factors;
    double error = 0;
    bool saw_every_term = false;
  };

  using Shapes = std::vector<const BatchPool::Shapes::value_type*>;

  std::vector<double> terms_of(const analysis::OpGroup& group, Form form, const Batch& piece) const;
  // `times` has the group's, for each of the shapes.
  Fit fit(const analysis::OpGroup& group, Form form, const Shapes& shapes,
          const std::vector<BatchPool::Times>& times) const;
  void fit(std::size_t regime, const Shapes& shapes);

  Batching batching_;
  std::map<std::size_t, std::map<analysis::OpGroup, Fit>> fits_;  // by regime
};

}  // namespace lmprof::predict
