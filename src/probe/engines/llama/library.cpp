// Looks up libllama's functions, and checks at run time that its structs have the layouts that the
// probe expects.
#include "probe/engines/llama/library.h"

#include <algorithm>
#include <new>

namespace lmprof::probe::llama {
namespace {

// Finds out a struct's size and content, by having a function of the library return the struct into
// memory that is filled with a known byte.
class ReturnedStruct {
 public:
  template <class... Arguments>
  ReturnedStruct(const Module& library, const char* symbol, Arguments... arguments) {
    memory_.fill(kUntouched);
    asm volatile("" : : "r"(memory_.data()) : "memory");  // keeps the fill from being elided
    if (InPlace(*function)(Arguments...) = nullptr; bind(library, symbol, function))
      new (memory_.data()) InPlace(function(arguments...));
  }

  bool ends_within(std::size_t bytes) const {
    return std::ranges::all_of(std::span(memory_).subspan(bytes),
                               [](std::byte byte) { return byte == kUntouched; });
  }

  template <class Start>
  Start start() const {
    Start start;
    std::memcpy(&start, memory_.data(), sizeof(start));
    return start;
  }

 private:
  // A type with a copy constructor is returned through a hidden pointer, so the function writes
  // straight into `memory_`.
  struct InPlace {
    InPlace(const InPlace&);
  };
  static constexpr std::byte kUntouched{0xa5};

  alignas(64) std::array<std::byte, kLargestStruct> memory_;
};

bool batch_is_known(const Module& library) {
  const std::array<Token, 3> tokens{};
  // The llama.cpp in llama-cpp-python 0.3.1 takes a position and a sequence too.
  const ReturnedStruct returned(library, "llama_batch_get_one", tokens.data(), 3, 0, 0);
  return returned.ends_within(sizeof(Batch)) &&
         returned.start<Batch>() == Batch{.size = 3, .tokens = tokens.data()};
}

}  // namespace

Library::Library(const void* any_function) : module(module_containing(any_function)) {
  bind(module, "llama_get_model", model_of);
  bind(module, "llama_get_memory", memory_of);
  bind(module, "llama_memory_seq_pos_max", last_position);
  bind(module, "llama_vocab_is_eog", ends_text);
  bind(module, "llama_synchronize", synchronize);
  has_known_batch = batch_is_known(module);
}

std::uint32_t Library::read_context_size(ByValue params) const {
  // The struct should start with the sizes of the context, the batch and the micro-batch. Their
  // known defaults confirm that.
  using Sizes = std::array<std::uint32_t, 3>;
  if (ReturnedStruct(module, "llama_context_default_params").start<Sizes>() !=
      Sizes{512, 2048, 512})
    return 0;
  return *static_cast<const std::uint32_t*>(params.bytes);
}

}  // namespace lmprof::probe::llama
