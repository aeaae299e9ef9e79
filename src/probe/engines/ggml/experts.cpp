// Reads the experts' numbers from MUL_MAT_ID's third operand.
#include "probe/engines/ggml/experts.h"

#include "probe/engines/ggml/node_names.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

void write_chosen_experts(const Tensor& node, Id phase) {
  const Tensor* weights = node.sources[0];
  const Tensor* choice = node.sources[2];
  abi::ExpertsRecord record{.phase = phase};
  // In a second copy of ggml, the op's number may stand for another op.
  if (weights == nullptr || choice == nullptr || choice->data == nullptr ||
      choice->strides[0] != sizeof(std::int32_t) || choice->dims[1] != 1 ||
      choice->dims[0] != node.dims[1] || choice->dims[0] > std::ssize(record.chosen) ||
      weights->dims[2] > UINT16_MAX) {
    return;
  }
  record.expert_bytes = weights->strides[2];
  record.layer = layer_of(*weights);
  record.experts = static_cast<std::uint16_t>(weights->dims[2]);
  for (const std::int32_t expert : std::span(static_cast<const std::int32_t*>(choice->data),
                                             static_cast<std::size_t>(choice->dims[0]))) {
    if (expert < 0 || expert >= record.experts) return;
    record.chosen[record.chosen_count++] = static_cast<std::uint16_t>(expert);
  }
  emit(abi::Priority::kKernel, now(), record);
}

}  // namespace lmprof::probe::ggml
