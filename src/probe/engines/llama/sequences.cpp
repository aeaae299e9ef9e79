// Groups a llama.cpp batch's tokens by sequence, and keeps each sampled token until its sequence is
// next evaluated.
#include "probe/engines/llama/sequences.h"

#include <algorithm>
#include <utility>

namespace lmprof::probe::llama {

namespace {

constexpr Token kNoToken = -2;  // -1 stands for an embedding

}  // namespace

std::span<const Slice> Sequences::slice(const Batch& batch, Position next_position) {
  slice_count_ = 0;
  Slice* current = nullptr;
  for (std::int32_t index = 0; index < batch.size; ++index) {
    const SequenceId sequence = batch.sequence_of(index);
    if (current == nullptr || current->sequence != sequence) {
      Slice* end = slices_.data() + slice_count_;
      current = std::find_if(slices_.data(), end,
                             [&](const Slice& slice) { return slice.sequence == sequence; });
      if (current == end) {
        if (slice_count_ == kMaxSequences) break;  // the engine refuses such a batch
        ++slice_count_;
        *current = {.sequence = sequence,
                    .position = batch.positions != nullptr ? batch.positions[index] : next_position,
                    .first_token = batch.tokens != nullptr ? batch.tokens[index] : -1,
                    .last_output_index = -1};
      }
    }
    if (batch.outputs != nullptr ? batch.outputs[index] != 0 : index == batch.size - 1) {
      ++current->outputs;
      current->last_output_index = index;
      current->last_output_position = batch.positions != nullptr
                                          ? batch.positions[index]
                                          : next_position + static_cast<Position>(current->tokens);
    }
    ++current->tokens;
  }
  return slices();
}

bool Sequences::has_sampled(const Slice& slice) const {
  return std::ranges::any_of(std::span(samples_.data(), sample_count_), [&](const Sample& sample) {
    return sample.token == slice.first_token &&
           (sample.from.depth == slice.position || sample.from.depth == kUnknownPosition ||
            slice.position == kUnknownPosition);
  });
}

bool Sequences::has_drafts() const {
  return std::ranges::any_of(slices(), [](const Slice& slice) { return slice.outputs > 1; });
}

void Sequences::commit() {
  const auto is_spent = [&](const Sample& sample) {
    return std::ranges::find(slices(), sample.from.sequence, &Slice::sequence) != slices().end();
  };
  sample_count_ = static_cast<std::size_t>(
      std::remove_if(samples_.data(), samples_.data() + sample_count_, is_spent) - samples_.data());
}

void Sequences::forget_positions() {
  for (Sample& sample : std::span(samples_.data(), sample_count_)) {
    sample.from.depth = kUnknownPosition;
  }
}

SampledFrom Sequences::locate_output(std::int32_t index) const {
  std::int32_t last = -1;
  for (const Slice& slice : slices()) last = std::max(last, slice.last_output_index);
  if (index < 0) index += last + 1;

  const Slice* nearest = nullptr;
  for (const Slice& slice : slices()) {
    if (slice.last_output_index >= index &&
        (nearest == nullptr || slice.last_output_index < nearest->last_output_index)) {
      nearest = &slice;
    }
  }
  if (nearest == nullptr) return {0, kUnknownPosition};
  if (nearest->position == kUnknownPosition) return {nearest->sequence, kUnknownPosition};
  return {nearest->sequence,
          nearest->last_output_position - (nearest->last_output_index - index) + 1};
}

void Sequences::add_sample(SampledFrom from, Token token, const void* sampler) {
  const void*& last = last_samplers_[static_cast<std::uint32_t>(from.sequence) % kMaxSequences];
  const bool has_sampled_before = std::exchange(last, sampler) == sampler;
  if (sample_count_ == samples_.size()) {
    std::copy(samples_.begin() + 1, samples_.end(), samples_.begin());
    --sample_count_;
  }
  samples_[sample_count_++] = {from, token, has_sampled_before ? sampler : nullptr};
}

void Sequences::end_request_of(const void* sampler) {
  std::replace(last_samplers_.begin(), last_samplers_.end(), sampler,
               static_cast<const void*>(nullptr));
  for (Sample& sample : std::span(samples_.data(), sample_count_)) {
    if (sample.request == sampler) sample.token = kNoToken;
  }
}

void Sequences::replace_last_sample(Token token) {
  if (sample_count_ > 0) samples_[sample_count_ - 1].token = token;
}

}  // namespace lmprof::probe::llama
