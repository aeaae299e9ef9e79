// Reads the types and shapes of an op's tensors. Where they lie in PyTorch's structs depends on the
// release and on how it was built, so that is learnt from an op whose inputs are known.
#pragma once

#include <span>

#include "abi/records.h"
#include "probe/engines/torch/record_function.h"

namespace lmprof::probe::torch {

// The TensorImpl of a float32 tensor of 3 x 5 x 7, and that of an int64 one of 11 x 13.
struct KnownTensors {
  const void* first;
  const void* second;
};

// Learns the layout from a call whose inputs are exactly these two tensors. Does nothing for any
// other call.
void learn_layout(const RecordFunction& call, const KnownTensors& tensors);
bool knows_layout();

using Inputs = std::array<abi::OperandInfo, 4>;
// Describes the op's first four tensor inputs. Empty if the layout is unknown. Call it only in an
// op's start callback.
std::span<const abi::OperandInfo> read_inputs(const RecordFunction& call, Inputs& storage);

}  // namespace lmprof::probe::torch
