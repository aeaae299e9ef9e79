// How MNN's objects begin, in the releases 3.4 to 3.6. Only the members that the probe reads are
// named. A Model says when these may be trusted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "probe/runtime/readable.h"

namespace lmprof::probe::mnn {

// A std::vector and a std::shared_ptr, which libstdc++ and libc++ lay out alike.
template <class Element>
struct Vector {
  Element* first;
  Element* last;
  Element* end_of_room;

  std::span<Element> elements() const { return {first, last}; }
};

template <class Element>
bool is_plausible(const Vector<Element>& vector) {
  return vector.first <= vector.last && vector.last <= vector.end_of_room &&
         (vector.first == vector.last ||
          (is_readable(vector.first) && is_readable(vector.last - 1)));
}

template <class Object>
struct Shared {
  Object* object;
  void* counts;
};

struct Progress {  // LlmContext
  std::int32_t prompt_tokens;
  std::int32_t generated_tokens;  // since generate_init, which Llm::response calls
  std::int32_t position;          // of the next token
};

struct CacheChange {  // KVMeta
  std::uint32_t file_operation;
  std::size_t block;
  std::size_t previous;
  std::size_t remove;
  int* reserve;
  int reserved;
  std::size_t add;  // the batch's tokens, without its padding
};

struct Llm {
  void** methods;
  Shared<Progress> progress;
  Shared<CacheChange> cache;
};

struct Variable;
struct VariableInfo {
  std::int32_t order;
  Vector<std::int32_t> dims;  // outermost first
};

struct Tensor {
  struct Axis {
    std::int32_t min, extent, stride, flags;
  };
  std::array<std::uint64_t, 4> buffer;
  std::uint32_t code;  // of the elements' type
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int32_t rank;
  const Axis* axes;  // outermost first
};

struct Backend;
struct Execution;
using Tensors = Vector<const Tensor*>;

// An Execution's virtual table.
struct ExecutionMethods {
  std::array<void*, 3> before;
  int (*execute)(Execution*, const Tensors* inputs, const Tensors* outputs);
};

struct Execution {
  const ExecutionMethods* methods;
  std::array<bool, 2> flags;
  const Backend* backend;
};

// One thing that a back end runs. MNN lowers each of a model's ops to any number of these.
struct Command {
  const std::byte* op;
  Tensors inputs;
  Tensors outputs;
  std::array<Tensors, 2> before_copies;
  Shared<void> buffer;
  Shared<Execution> execution;
};

struct CommandBuffer {
  Vector<Shared<Command>> commands;
  Vector<void*> extras;
  bool has_copies;
};

struct ScheduledOp {                            // Schedule::OpCacheInfo
  static constexpr std::int32_t kConstant = 1;  // it ran when the shapes were set
  static constexpr std::size_t kBytesBehindMap = 88;

  const std::byte* op;
  std::array<Tensors, 2> tensors;
  std::int32_t kind;
  CommandBuffer cached;
  CommandBuffer to_run;
  // A std::map follows, whose size depends on the library.
};

struct Pipeline {  // Schedule::PipelineInfo
  std::array<std::uint64_t, 6> settings;
  Shared<const Backend> backend;
  Shared<const Backend> fallback;  // the CPU's
  std::array<bool, 4> flags;
  // A std::map follows, and then the vector of its ScheduledOps.
};

struct Session;
struct RuntimeManager;

// Interpreter::SessionInfoCode.
enum class InfoCode : int { kMegabytes = 0, kBackends = 2 };

}  // namespace lmprof::probe::mnn
