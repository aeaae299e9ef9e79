// Adds up the experts that tokens chose. Only sums over many tokens reach the trace, since the
// choices of one token tell much about the text.
#pragma once

#include <algorithm>
#include <map>
#include <utility>

#include "abi/records.h"
#include "trace/writer.h"

namespace lmprof::record {

class ExpertTally {
 public:
  explicit ExpertTally(trace::Writer& writer) : writer_(&writer) {}

  // Takes each batch. A prompt's last layer also runs for one token, and doesn't count.
  void begin(const trace::PhaseBegin& batch) {
    if (batch.sequences.size() != 1 || batch.sequences[0].tokens != 1) return;
    if (records_ >= kRecordsAtOnce) write();
    step_ = batch.phase;
    context_ = batch.context;
  }

  void add(const abi::ExpertsRecord& record) {
    if (record.phase != step_ || record.experts > kMaxExperts || layers_.size() >= kMaxLayers)
      return;
    ++records_;
    Layer& layer = layers_[{context_, record.layer}];
    // A layer's multiplications share one choice, and each has a part of the experts' weights.
    const bool is_first = std::exchange(layer.step, step_) != step_;
    if (is_first) ++layer.use.steps;
    if (layer.use.steps == 1) layer.use.expert_bytes += record.expert_bytes;
    if (!is_first) return;
    std::vector<std::uint64_t>& runs = layer.use.runs;
    runs.resize(std::max<std::size_t>(runs.size(), record.experts));
    for (std::size_t place = 0; place < record.chosen.size(); ++place) {
      if (place < record.chosen_count && record.chosen[place] < runs.size())
        ++runs[record.chosen[place]];
    }
  }

  void write() {
    for (auto& [key, layer] : std::exchange(layers_, {})) {
      std::tie(layer.use.context, layer.use.layer) = key;
      if (layer.use.steps >= kFewestSteps) writer_->write(layer.use);
    }
    records_ = 0;
  }

 private:
  static constexpr std::uint64_t kFewestSteps = 8;
  static constexpr std::size_t kRecordsAtOnce = 1 << 16;
  static constexpr std::size_t kMaxExperts = 1024;
  static constexpr std::size_t kMaxLayers = 1024;

  struct Layer {
    trace::ExpertUse use;
    trace::PhaseId step = 0;
  };

  trace::Writer* writer_;
  trace::PhaseId step_ = 0;
  trace::ContextId context_ = 0;
  std::size_t records_ = 0;
  std::map<std::pair<trace::ContextId, std::int32_t>, Layer> layers_;
};

}  // namespace lmprof::record
