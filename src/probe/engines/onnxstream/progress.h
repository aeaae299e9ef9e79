// Turns what OnnxStream prints, frees and waits for into phases and ops. The program does all of
// that on one thread.
#pragma once

#include <string_view>

#include "probe/runtime/session.h"

namespace lmprof::probe::onnxstream {

// Call it with each piece of text that the program writes to std::cout.
void on_text(std::string_view text);

// The program prints an op just before it runs it. `name` is freed once the op is done.
void begin_op(int index, const char* type, const char* name);
// Call it at any output. No op prints, so an op that still seems to be running has ended by now.
void end_op_at_output(bool is_next_op);
void on_free(const void* memory);

// Whether this thread is running a model, so that a wait or a read counts as waiting for weights.
bool is_evaluating();
void add_wait_for_weights(Ticks begin, Ticks end);

}  // namespace lmprof::probe::onnxstream
