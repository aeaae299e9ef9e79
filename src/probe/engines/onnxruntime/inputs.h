// Counts a run's tokens from its inputs, which exporters name alike.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "abi/records.h"

namespace lmprof::probe::onnxruntime {

enum class Role : std::uint32_t { kNone, kTokens, kDecoderTokens, kMask, kCache, kCacheLength };

Role role_of(std::string_view input);
// Whether a model with this input or output keeps what it has seen, as a decoder does.
bool names_cache(std::string_view name);

// A row of the batch is a sequence. Larger batches are counted as a whole.
inline constexpr std::size_t kMaxRows = 256;

struct Batch {
  std::uint32_t tokens;
  std::uint32_t rows;                               // 0 if the sequences can't be told apart
  std::array<abi::SequenceTokens, kMaxRows> parts;  // with only their depth and tokens
};

// All zero bytes is a run without inputs.
class Inputs {
 public:
  // `integers` are the values, or booleans, of `integer_bytes` each, or null if they can't be read
  // from here.
  void add(Role role, std::span<const std::int64_t> shape, const void* integers,
           std::size_t integer_bytes);
  // For inputs that stay bound, which the program may change in place for the next run.
  void forget_values() { has_mask_values_ = has_mask_ = has_cache_ = false; }
  std::uint32_t padded_tokens() const { return static_cast<std::uint32_t>(rows_ * new_tokens_); }
  bool has_one_token_a_row() const { return new_tokens_ == 1; }
  void count(Batch& batch, bool takes_cache) const;

 private:
  std::int64_t depth_by_shapes() const;

  std::int64_t rows_;
  std::int64_t new_tokens_;
  std::int64_t mask_rows_;
  std::int64_t mask_width_;
  std::int64_t cache_length_;
  bool has_rows_;
  bool has_decoder_tokens_;  // then the plain tokens and their mask are the encoder's
  bool has_mask_;
  bool has_mask_values_;
  bool has_cache_;
  bool has_cache_length_;  // then the cache's shape is its capacity
  std::array<std::uint32_t, kMaxRows> unmasked_;
};

}  // namespace lmprof::probe::onnxruntime
