// Matches the per-node callbacks of a statically linked ggml with the graph's nodes, and writes
// their times to the ring.
#include "probe/engines/ggml/node_ends.h"

#include <cstdlib>

#include "probe/engines/ggml/unobserved.h"
#include "probe/runtime/origin.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {
namespace {

constinit StaticName cpu_device{"CPU"};

}  // namespace

NodeEnds::NodeEnds(const Library& library, Graph* graph)
    : library_(library), nodes_(library.nodes(graph)), phase_(current_origin().phase) {
  const Ticks setup_begin = now();
  library_.learn_flags_from(nodes_);
  identity_ = identify(library_, nodes_, cpu_device.id());
  if (identity_.kernels > 0 && nodes_.size() < abi::kMaxNodes &&
      describe_once(library_, nodes_, cpu_device.id(), identity_)) {
    times_ = static_cast<Ticks*>(std::malloc(nodes_.size() * sizeof(Ticks)));
  }
  begin_ = now();
  setup_ = begin_ - setup_begin;
}

NodeEnds::~NodeEnds() { std::free(times_); }

std::size_t NodeEnds::follow(Reported reported, auto visit) {
  const auto is_op = [&](std::size_t index, std::string_view op) {
    return index < nodes_.size() && library_.op_name(*nodes_[index]) == op;
  };
  std::size_t steps = 0;
  for (std::uint32_t index = 0; index < nodes_.size(); ++index) {
    if (reported != Reported::kEveryNode && !library_.is_computed(*nodes_[index])) continue;
    visit(index, steps++);
    if (reported == Reported::kWithFusedPairs && is_op(index, "RMS_NORM") &&
        is_op(index + 1, "MUL") &&
        (nodes_[index + 1]->sources[0] == nodes_[index] ||
         nodes_[index + 1]->sources[1] == nodes_[index])) {
      ++index;
    }
  }
  return steps;
}

bool NodeEnds::write_lane(Reported reported, Ticks end) {
  abi::RingWriter* ring = thread_ring();
  const abi::LaneBeginRecord lane{.graph = identity_.hash, .setup = setup_, .phase = phase_};
  // Describes the graph again if the recorder has begun a new generation during the run.
  if (ring == nullptr || !describe_once(library_, nodes_, cpu_device.id(), identity_) ||
      !ring->has_room(abi::Priority::kKernel, count_) ||
      !ring->write(abi::Priority::kKernel, begin_, lane)) {
    return false;
  }
  follow(reported, [&](std::uint32_t index, std::size_t step) {
    ring->stamp(
        abi::make_stamp(abi::Tag::kNodeStart, step == 0 ? begin_ : times_[step - 1], index));
  });
  ring->write(abi::Priority::kClosing, end, abi::LaneEndRecord{.time = end});
  return true;
}

void NodeEnds::write(bool failed) {
  const Ticks end = now();
  if (identity_.kernels == 0) return;
  StaticName* reason = failed              ? &reasons::aborted
                       : times_ == nullptr ? &reasons::lost
                                           : &reasons::unknown_fusion;
  // Infers from the number of callbacks which nodes this release reports. Each kind reports a
  // subset of the one before, so two kinds with the same count mean the same nodes.
  for (const Reported reported :
       {Reported::kEveryNode, Reported::kComputedNodes, Reported::kWithFusedPairs}) {
    if (reason != &reasons::unknown_fusion || follow(reported, [](auto...) {}) != count_) continue;
    if (write_lane(reported, end)) return;
    reason = &reasons::lost;
  }
  if (abi::RingWriter* ring = thread_ring(); ring != nullptr && reason == &reasons::lost)
    ring->count_lost_kernels(identity_.kernels);
  mark_unobserved(phase_, *reason, begin_, end);
}

}  // namespace lmprof::probe::ggml
