// Describes one of a Session's commands as an op: its name, kind, layer, tensors and weights.
#pragma once

#include "probe/engines/mnn/models.h"

namespace lmprof::probe::mnn {

// Where a command runs.
struct Place {
  NameId backend;
  NameId device;         // 0 for the CPU
  bool has_half_floats;  // though its tensors say that they have 32 bits
  bool is_encoder;       // which has settings of its own, so its weights' type is unknown
};

// Whether `op` looks like a table in the FlatBuffers format, and `tensors` like tensors.
bool is_plausible_op(const std::byte* op);
bool are_plausible(const Tensors& tensors);

// Changes whenever the command's description may. It reads no text.
std::uint64_t fingerprint_of(const ScheduledOp& origin, const Command& command);

// The type of the command's weights in memory. 0 unless it is a linear layer.
NameId weight_type_of(const Command& command, const Model& model, const Place& place);

// Gives the op's identity in this generation, or 0 if there was no room for its description.
std::uint64_t describe_command(const ScheduledOp& origin, const Command& command,
                               const Model& model, const Place& place, Id phase);

}  // namespace lmprof::probe::mnn
