// Times the instructions of one method: the calls to its kernels and to its delegates.
//
// While the method runs, each instruction only leaves its times. Its tensors keep their shapes, so
// the ops are described and written once the run is over.
#pragma once

#include <cstddef>
#include <span>

#include "probe/engines/executorch/method.h"
#include "probe/engines/executorch/xnnpack.h"
#include "probe/markers/marker.h"

namespace lmprof::probe::executorch {

struct Instruction {
  enum class Kind : std::uint8_t { kOther, kKernel, kXnnpack, kDelegate };
  Kind kind;
  NameId name;
  NameId node;
  NameId backend;
  std::span<const std::int32_t> arguments;

  // Of the method's last timed run. `begin` is 0 if it was not reached.
  Ticks begin;
  Ticks end;
  Ticks invoked;  // when XNNPACK began to run its operators; 0 if it did not
  struct {
    bool is_followed;
    Ticks first;
    Ticks last;
  } traced;  // when the program's event tracer read its clock; 0 if it did not
  void* runtime;
  const void* invoke;

  XnnRuntime operators;
  NameId* nodes;  // one for each of those
};

class Instructions {
 public:
  // Has this thread's instructions timed, up to `stop`. False if that can't be done.
  bool start(const Method& method);
  static void stop();
  // Writes the ops of the run that has just stopped, and gives how many there were.
  std::size_t write(const Values& values, Id phase);
  void release();

  Instruction* next_of(const Method& method) {
    return &method == method_ && method.instruction < count_ ? &all_[method.instruction] : nullptr;
  }

 private:
  struct Timed;

  bool read_plan(Table plan);
  void open_runtime(Instruction& call);
  template <class Visit>
  void for_each_op(const Values& values, Visit visit);
  void find_layers(const Values& values);

  const Method* method_ = nullptr;
  Instruction* all_ = nullptr;
  std::size_t count_ = 0;
  XnnLibrary xnnpack_;
  bool has_read_plan_ = false;
  bool has_sought_layers_ = false;
  std::uint32_t width_ = 0;  // of the layers' norms
  std::int32_t layers_ = 0;  // 0 if unknown
  std::int32_t norms_in_layer_ = 0;
};

}  // namespace lmprof::probe::executorch
