// llama.cpp's types, and the functions of one copy of libllama that the probe calls.
#pragma once

#include <cstddef>
#include <cstdint>

#include "probe/hooks/call.h"
#include "probe/hooks/module.h"

namespace lmprof::probe::llama {

struct EngineContext;
struct Model;
struct Memory;
struct Vocabulary;
struct Sampler;

using Token = std::int32_t;
using Position = std::int32_t;
using SequenceId = std::int32_t;

// llama_batch. Any array may be null, which selects a default.
struct Batch {
  std::int32_t size;
  const Token* tokens;
  const float* embeddings;
  const Position* positions;
  const std::int32_t* sequence_counts;
  const SequenceId* const* sequences;
  const std::int8_t* outputs;

  // A token that several sequences share is evaluated once, so it counts for the first of them.
  SequenceId sequence_of(std::int32_t index) const {
    return sequences != nullptr && sequences[index] != nullptr ? sequences[index][0] : 0;
  }
  bool operator==(const Batch&) const = default;
};

// Any of the functions may be null: releases differ.
struct Library {
  Library() = default;
  explicit Library(const void* any_function);

  // The batch that a call was given. Null unless it has the layout of Batch.
  const Batch* read_batch(Call& call, ByValue batch) const {
    if (!has_known_batch) return nullptr;
    call.expect_only<Batch>();
    return static_cast<const Batch*>(batch.bytes);
  }
  // The context size in a llama_context_params. Zero if the program left it to the model, or if it
  // can't be read.
  std::uint32_t read_context_size(ByValue params) const;

  Module module;
  bool has_known_batch = false;
  const Model* (*model_of)(const EngineContext*) = nullptr;
  Memory* (*memory_of)(const EngineContext*) = nullptr;
  Position (*last_position)(Memory*, SequenceId) = nullptr;
  bool (*ends_text)(const Vocabulary*, Token) = nullptr;
  void (*synchronize)(EngineContext*) = nullptr;
};

// The result of the library's function of that name, or `fallback` if it has none.
template <class Result, class... Args>
Result call_or(const Library& library, const char* symbol, Result fallback, Args... args) {
  Result (*function)(Args...) = nullptr;
  return bind(library.module, symbol, function) ? function(args...) : fallback;
}

}  // namespace lmprof::probe::llama
