// Looks inside a runtime of XNNPACK, which is one delegated piece of a model: its operators, their
// tensors, the micro-kernels that they chose, and the times that XNNPACK's own profiler took.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "probe/hooks/module.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::executorch {

// One operator in the runtime's last run.
struct XnnOperator {
  NameId op;         // as XNNPACK's profiler names it
  NameId name;       // its micro-kernel where that is known, and otherwise the same
  std::uint64_t ns;  // it starts where the one before it ends
  std::array<abi::OperandInfo, 4> operands;  // its inputs, and then its output
  std::size_t operand_count;                 // 0 if the runtime's layout is unknown
};

// The XNNPACK that a method's runtimes share.
struct XnnLibrary {
  // Takes any of its functions.
  void find(const void* function);

  struct MicroKernel {
    const void* code;
    NameId op;
    NameId name;
  };

  Module module;
  int (*ask)(void* runtime, int question, std::size_t room, void* answer, std::size_t* needed){};
  int (*shape_of)(void* runtime, std::uint32_t value, std::size_t* rank, std::size_t* dims){};
  std::array<MicroKernel, 16> named{};
};

// Zeroed memory is a valid object, with no operators.
class XnnRuntime {
 public:
  // Learns the operators of a runtime that has just run, unless it is the one of last time.
  void open(void* runtime, XnnLibrary& library);
  void close();

  std::size_t size() const { return count_; }
  // Call it after a run, and before `read`.
  void fetch_times();
  XnnOperator read(std::size_t index) const;

 private:
  struct Known;

  bool read_names();
  bool find_operators();
  std::uint64_t total_ns();

  void* runtime_;
  XnnLibrary* library_;
  Known* known_;
  std::uint64_t* times_;  // in nanoseconds
  std::size_t count_;
  bool has_known_layout_;
};

}  // namespace lmprof::probe::executorch
