// Counts the tokens of an ONNX Runtime run from the shapes of its inputs. Exporters agree on the
// inputs' names, such as input_ids and attention_mask.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "abi/records.h"

namespace lmprof::probe::onnxruntime {

enum class Role : std::uint32_t { kNone, kTokens, kDecoderTokens, kMask, kCache, kCacheLength };

Role role_of(std::string_view input);
// Whether this is the name of a KV cache. A model with such an input or output is a decoder.
bool names_cache(std::string_view name);

// Each row of a batch is one sequence. A batch with more rows than this gets only a total count of
// tokens.
inline constexpr std::size_t kMaxRows = 256;

struct Batch {
  std::uint32_t tokens;
  std::uint32_t rows;                               // 0 if the sequences can't be told apart
  std::array<abi::SequenceTokens, kMaxRows> parts;  // with only their depth and tokens
};

// What is known of one run's inputs. Zeroed memory is a valid object with no inputs, since Python
// holds it in a plain buffer.
class Inputs {
 public:
  // `integers` points at the tensor's values, of `integer_bytes` each. It is null if they can't be
  // read, as on a GPU.
  void add(Role role, std::span<const std::int64_t> shape, const void* integers,
           std::size_t integer_bytes);
  // Call it after a run whose inputs stay bound, since the program may change them in place before
  // the next.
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
  bool has_cache_length_;  // the length is an input, and the cache's shape is only its capacity
  std::array<std::uint32_t, kMaxRows> unmasked_;
};

}  // namespace lmprof::probe::onnxruntime
