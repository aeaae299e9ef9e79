// Times the commands that MNN's sessions run for a phase.
#pragma once

#include "probe/engines/mnn/models.h"

namespace lmprof::probe::mnn {

// Between these two, the thread's sessions run for that phase.
void begin_commands(Model& model, Id phase, abi::PhaseDetail detail, bool is_encoder = false);
void end_commands(Ticks time);

// Has `begin` called before the thread next uses a session. Null cancels that.
void before_next_session(void (*begin)());

void free_stand_ins(Model& model);

}  // namespace lmprof::probe::mnn
