// Walks the ops that one of MNN's sessions is about to run, and says where each command runs.
#pragma once

#include "probe/engines/mnn/ops.h"

namespace lmprof::probe::mnn {

class Schedule {
 public:
  Schedule(const Session* session, const Library& library);

  // These follow every pointer that a timed run will, but ask first whether they may.
  bool has_plausible_ends() const;
  static bool is_plausible(const ScheduledOp& op);
  bool has_known_layout() const { return has_plausible_ends() && all_of(is_plausible); }

  // Visits the ops that will run, for as long as `visit` returns true.
  template <class Visit>
  bool all_of(Visit visit) const {
    for (const std::byte* next = ops_->first; next != ops_->last; next += stride_) {
      const auto& op = *reinterpret_cast<const ScheduledOp*>(next);
      if (op.kind != ScheduledOp::kConstant && !visit(op)) return false;
    }
    return true;
  }

  // Brings the commands and their tensors into the cache, out of which each step's weights push
  // them. A plain walk would wait for one pointer after the other.
  void prefetch() const;

  const Place& place_of(const Command& command) const {
    return command.execution.object->backend == pipeline_->fallback.object ? fallback_ : chosen_;
  }

 private:
  const Pipeline* pipeline_;
  const Vector<const std::byte>* ops_;
  std::size_t stride_;  // an op's size depends on the C++ library
  Place chosen_;
  Place fallback_;
};

}  // namespace lmprof::probe::mnn
