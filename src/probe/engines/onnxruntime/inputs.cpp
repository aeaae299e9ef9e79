// Recognises an ONNX model's inputs by name, and works out each sequence's new and cached tokens
// from their shapes and the attention mask.
#include "probe/engines/onnxruntime/inputs.h"

#include <algorithm>

namespace lmprof::probe::onnxruntime {
namespace {

bool has(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

template <class Integer>
std::uint32_t count_set(const void* integers, std::int64_t row, std::int64_t width) {
  const Integer* first = static_cast<const Integer*>(integers) + row * width;
  return static_cast<std::uint32_t>(width - std::count(first, first + width, 0));
}

}  // namespace

Role role_of(std::string_view input) {
  if (input == "input_ids" || input == "inputs_embeds") return Role::kTokens;
  if (input == "decoder_input_ids") return Role::kDecoderTokens;
  if (input == "attention_mask") return Role::kMask;
  if (has(input, "seq") && has(input, "len")) return Role::kCacheLength;
  const bool is_other_state =
      has(input, "encoder") || has(input, "cross") || has(input, "conv") || has(input, "state");
  return input.starts_with("past") && !is_other_state ? Role::kCache : Role::kNone;
}

bool names_cache(std::string_view name) {
  return name.starts_with("past") || name.starts_with("present");
}

void Inputs::add(Role role, std::span<const std::int64_t> shape, const void* integers,
                 std::size_t integer_bytes) {
  if (role == Role::kDecoderTokens || (role == Role::kTokens && !has_decoder_tokens_)) {
    has_decoder_tokens_ = role == Role::kDecoderTokens;
    has_rows_ = shape.size() >= 2;
    rows_ = shape.empty() ? 0 : shape[0];
    new_tokens_ = has_rows_ ? shape[1] : 1;
  } else if (role == Role::kMask && shape.size() == 2) {
    has_mask_ = true;
    mask_rows_ = shape[0];
    mask_width_ = shape[1];
    has_mask_values_ = integers != nullptr && mask_rows_ <= std::ssize(unmasked_) &&
                       (integer_bytes == 1 || integer_bytes == 4 || integer_bytes == 8);
    const auto count_row = integer_bytes == 1   ? count_set<std::int8_t>
                           : integer_bytes == 4 ? count_set<std::int32_t>
                                                : count_set<std::int64_t>;
    for (std::int64_t row = 0; has_mask_values_ && row < mask_rows_; ++row) {
      unmasked_[static_cast<std::size_t>(row)] = count_row(integers, row, mask_width_);
      // A row of zeros means that the mask is not filled in yet, or is one that is added to the
      // scores. Its values then say nothing about tokens.
      has_mask_values_ = unmasked_[static_cast<std::size_t>(row)] > 0;
    }
  } else if (role == Role::kCache && shape.size() >= 4) {
    has_cache_ = true;
    cache_length_ = shape[shape.size() - 2];
  } else if (role == Role::kCacheLength) {
    has_cache_length_ = true;
  }
}

// The number of tokens before this run's, or -1 if the shapes don't tell. They don't if mask and
// cache are equally long, since both then have a fixed size.
std::int64_t Inputs::depth_by_shapes() const {
  if (has_mask_ && !has_decoder_tokens_)
    return has_cache_ && cache_length_ == mask_width_ ? -1 : mask_width_ - new_tokens_;
  return has_cache_ && !has_cache_length_ ? cache_length_ : -1;
}

void Inputs::count(Batch& batch, bool takes_cache) const {
  const bool has_parts = has_rows_ && rows_ <= std::ssize(batch.parts);
  const bool is_masked = has_mask_values_ && !has_decoder_tokens_ && mask_rows_ == rows_;
  const std::int64_t depth = takes_cache ? std::max<std::int64_t>(depth_by_shapes(), -1) : 0;
  batch.rows = has_parts ? static_cast<std::uint32_t>(rows_) : 0;
  batch.tokens = has_parts ? 0 : static_cast<std::uint32_t>(rows_ * new_tokens_);
  for (std::uint32_t row = 0; row < batch.rows; ++row) {
    auto tokens = static_cast<std::uint32_t>(new_tokens_);
    if (is_masked) tokens = std::min(tokens, unmasked_[row]);
    batch.parts[row] = {
        .depth = static_cast<std::int32_t>(is_masked ? unmasked_[row] - tokens : depth),
        .tokens = tokens,
        .outputs = abi::kNotKnown};
    batch.tokens += tokens;
  }
}

}  // namespace lmprof::probe::onnxruntime
