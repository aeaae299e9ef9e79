// Makes phases and ops of what OnnxStream is seen to do. All of that is on one thread.
#pragma once

#include <string_view>

#include "probe/runtime/session.h"

namespace lmprof::probe::onnxstream {

// Each piece that goes to the standard output through the C++ stream.
void on_text(std::string_view text);

// The program prints an op just before it runs it. `name` is freed once the op is done.
void begin_op(int index, const char* type, const char* name);
// At any output, which no op has. Unless the op has ended before, that is when it did at the
// latest.
void end_op_at_output(bool is_next_op);
void on_free(const void* memory);

// Whether a wait or a read of this thread is now one for weights.
bool is_evaluating();
void add_wait_for_weights(Ticks begin, Ticks end);

}  // namespace lmprof::probe::onnxstream
