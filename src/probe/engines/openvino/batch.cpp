// Turns the inputs of a paged or a stateful model into a part for each sequence.
#include "probe/engines/openvino/batch.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "probe/hooks/module.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/per_thread.h"
#include "probe/runtime/phases.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::openvino {
namespace {

using abi::Input;
using abi::SequenceTokens;

// SequenceGroup is private to GenAI, so it is read only through its own functions.
struct GroupFunctions {
  const void* found_for;
  std::size_t (*prompt_length)(const void* group);
  Owned<Vector<SharedPointer>> (*running_sequences)(const void* group);
};

const GroupFunctions* group_functions_beside(const void* function) {
  static constinit PerThread<GroupFunctions> last_found;
  GroupFunctions& found = *last_found;
  if (std::exchange(found.found_for, function) != function) {
    const Module library = module_containing(function);
    bind(library, "_ZNK2ov5genai13SequenceGroup14get_prompt_lenEv", found.prompt_length);
    bind(library, "_ZN2ov5genai13SequenceGroup21get_running_sequencesEv", found.running_sequences);
  }
  return found.prompt_length != nullptr && found.running_sequences != nullptr ? &found : nullptr;
}

Owned<Tensor> input_at(Request& request, int place) {
  return runtime.input_tensor(&request, static_cast<std::size_t>(place));
}

Owned<Tensor> tokens_of(Request& request, const Ports& ports) {
  return input_at(request, ports.ids >= 0 ? ports.ids : ports.embeddings);
}

std::size_t end_of(const SequenceTokens& part) {
  return static_cast<std::size_t>(part.depth) + part.tokens;
}

bool has_room_for(std::size_t rows) {
  static constinit std::atomic_flag noted;
  if (rows > kMaxRows && !noted.test_and_set())
    note("A batch of OpenVINO GenAI had more than 1,024 sequences, which were not told apart.");
  return rows <= kMaxRows;
}

}  // namespace

void Batch::clear() { rows_ = tokens_ = outer_ = inner_ = 0; }

std::int32_t Batch::take_numbers(std::size_t count) {
  constexpr std::int32_t kMaxNumber = 1 << 30;
  if (numbers_taken_ > kMaxNumber) numbers_taken_ = 0;
  return std::exchange(numbers_taken_, numbers_taken_ + static_cast<std::int32_t>(count));
}

// A new group takes the place of the one that has not run for the longest time.
Batch::Group& Batch::group_at(const void* address) {
  const std::span known(groups_.data(), groups_used_);
  if (const auto found = std::ranges::find(known, address, &Group::address); found != known.end())
    return *found;
  Group& free = groups_used_ < groups_.size()
                    ? groups_[groups_used_++]
                    : *std::ranges::min_element(groups_, {}, &Group::last_batch);
  return free = {.address = address};
}

void Batch::name_group(Group& group, Id context, std::size_t row,
                       std::span<const SharedPointer> beams) {
  if (beams.size() - 1 > group.branches) {
    group.branches = static_cast<std::uint32_t>(beams.size() - 1);
    group.first_branch = take_numbers(group.branches);
    for (std::uint32_t branch = 0; branch < group.branches; ++branch)
      write_change(context, SequenceChange::kCopied,
                   group.first_branch + static_cast<std::int32_t>(branch), group.sequence);
  }
  for (std::size_t beam = 0; beam < beams.size(); ++beam) {
    SequenceTokens& part = parts_[row + beam];
    const bool is_prompt = std::cmp_less(part.depth, group.prompt_length);
    const std::size_t end = end_of(part);
    part.sequence =
        beam == 0 ? group.sequence : group.first_branch + static_cast<std::int32_t>(beam - 1);
    part.input = is_prompt ? Input::kGiven : Input::kSampled;
    part.outputs = static_cast<std::int32_t>(end < group.prompt_length ? 0
                                             : is_prompt ? end - group.prompt_length + 1
                                                         : part.tokens);
    answers_[row + beam] = {.first_beam = group.sequence};
    if (part.outputs <= 1) continue;
    // A Sequence starts with its generated tokens, drafts included. Their number confirms that.
    const auto* answer = static_cast<const Vector<std::int64_t>*>(beams[beam].object);
    if (answer->is_valid() && group.prompt_length + answer->items().size() == end)
      answers_[row + beam] = {group.sequence, answer,
                              answer->items().size() + 1 - static_cast<std::size_t>(part.outputs)};
  }
}

bool Batch::name_paged_rows(Id context, const Schedule& schedule, const Integers& ids) {
  const GroupFunctions* ask =
      schedule.function != nullptr ? group_functions_beside(schedule.function) : nullptr;
  if (ask == nullptr || !schedule.requests->is_valid() || !schedule.chosen->is_valid())
    return false;
  std::size_t row = 0;
  std::size_t token = 0;
  for (const std::uint64_t place : schedule.chosen->items()) {
    if (place >= schedule.requests->items().size()) return false;
    const void* address = schedule.requests->items()[place].object;
    const Owned<Vector<SharedPointer>> running = ask->running_sequences(address);
    const std::span<const SharedPointer> beams = running.items();
    if (beams.empty()) continue;
    if (row + beams.size() > rows_) return false;
    SequenceTokens& first = parts_[row];
    Group& group = group_at(address);
    const std::size_t prompt_length = ask->prompt_length(address);
    const bool is_prompt = std::cmp_less(first.depth, prompt_length);
    // A new request often gets the address of one that has ended.
    if (prompt_length != group.prompt_length || (is_prompt && !group.prompt.ends_at(first.depth)))
      group = {.address = address, .prompt_length = prompt_length, .sequence = take_numbers(1)};
    group.last_batch = batches_;
    name_group(group, context, row, beams);
    if (is_prompt) group.prompt.begin(context, first);
    for (std::size_t next = token; is_prompt && next < std::min(token + first.tokens, ids.size());
         ++next)
      group.prompt.add(static_cast<std::int32_t>(ids[next]), first);
    for (const std::size_t end = row + beams.size(); row < end; ++row) token += parts_[row].tokens;
  }
  return row == rows_;
}

bool Batch::read_paged(Request& request, const Ports& ports, Id context, const Schedule& schedule) {
  clear();
  ++batches_;
  const Owned<Tensor> past_tensor = input_at(request, ports.past_lengths);
  const Owned<Tensor> begins_tensor = input_at(request, ports.row_begins);
  const Owned<Tensor> tokens = tokens_of(request, ports);
  const Integers past(past_tensor);
  const Integers begins(begins_tensor);
  const std::span<const std::size_t> shape = dimensions_of(tokens);
  if (shape.empty() || begins.size() != past.size() + 1 ||
      std::cmp_not_equal(begins[past.size()], shape[0]))
    return false;
  tokens_ = outer_ = static_cast<std::uint32_t>(shape[0]);
  inner_ = 1;
  if (!has_room_for(past.size())) return true;
  rows_ = past.size();
  const auto leave_unnamed = [&] {
    for (std::size_t row = 0; row < rows_; ++row) {
      parts_[row] = {.sequence = abi::kNotKnown,
                     .depth = static_cast<std::int32_t>(past[row]),
                     .tokens = static_cast<std::uint32_t>(begins[row + 1] - begins[row]),
                     .outputs = abi::kNotKnown};
      answers_[row] = {};
    }
  };
  leave_unnamed();
  if (name_paged_rows(context, schedule, ports.ids >= 0 ? Integers(tokens) : Integers()))
    return true;
  leave_unnamed();
  // Under `record --pid`, the hooks may have arrived after this batch was scheduled.
  if (starts_late && schedule.function == nullptr && batches_ == 1) return true;
  static constinit std::atomic_flag noted;
  if (!noted.test_and_set()) note_unknown_release("the request that each token belongs to was");
  return true;
}

// Beams swap rows all the time, so rows are numbered anew only when their count changes: when beams
// branch off, or some answers have ended.
void Batch::follow_beams(Id context, const Integers& parents, std::size_t rows_before) {
  if (rows_ == rows_before) return;
  std::array<std::int32_t, kMaxRows> first_beams;
  for (std::size_t row = 0; row < rows_before; ++row) first_beams[row] = answers_[row].first_beam;
  for (std::size_t row = 0; row < rows_; ++row) {
    const auto parent = static_cast<std::size_t>(row < parents.size() ? parents[row] : -1);
    const std::int32_t first = parent < rows_before ? first_beams[parent] : take_numbers(1);
    const bool is_further = row > 0 && answers_[row - 1].first_beam == first;
    answers_[row].first_beam = first;
    parts_[row].sequence = is_further ? take_numbers(1) : first;
    if (is_further) write_change(context, SequenceChange::kCopied, parts_[row].sequence, first);
  }
}

// GenAI starts the steps of an answer asynchronously, so as to stream meanwhile, and waits for a
// prompt. Pipelines that do without its sampler wait for both, and show only their positions.
bool Batch::read_stateful(Request& request, const Ports& ports, Id context, bool is_async) {
  const std::size_t rows_before = rows_;
  clear();
  const Owned<Tensor> tokens = tokens_of(request, ports);
  const Owned<Tensor> mask_tensor = input_at(request, ports.mask);
  const std::span<const std::size_t> shape = dimensions_of(tokens);
  const Integers mask(mask_tensor);
  if (shape.size() < 2 || mask.size() == 0) return false;
  outer_ = static_cast<std::uint32_t>(shape[0]);
  inner_ = static_cast<std::uint32_t>(shape[1]);
  if (outer_ == 0 || mask.size() % outer_ != 0 || mask.size() / outer_ < inner_) {
    tokens_ = outer_ * inner_;  // the program's mask does not fit, so it tells nothing
    return true;
  }
  const std::size_t length = mask.size() / shape[0];
  const std::size_t past = length - shape[1];
  const Integers ids = ports.ids >= 0 && !is_async ? Integers(tokens) : Integers();
  rows_ = has_room_for(outer_) ? outer_ : 0;
  if (is_async) follow_beams(context, Integers(input_at(request, ports.beams)), rows_before);
  for (std::size_t row = 0; row < outer_; ++row) {
    const std::size_t begin = row * length;
    const std::uint32_t count = mask.count_nonzero(begin + past, begin + length);
    tokens_ += count;
    if (row >= rows_) continue;
    SequenceTokens& part = parts_[row];
    const bool goes_on = is_async || (past > 0 && rows_ == rows_before);
    part = {.sequence = goes_on ? part.sequence : take_numbers(1),
            .depth = static_cast<std::int32_t>(mask.count_nonzero(begin, begin + past)),
            .tokens = count,
            .input = is_async       ? Input::kSampled
                     : was_sampled_ ? Input::kGiven
                                    : Input::kUnknown,
            .outputs = 1};
    if (!is_async) answers_[row].first_beam = part.sequence;
    if (ids.size() != std::size_t{outer_} * inner_) continue;
    PromptFollower prompt{};
    prompt.begin(context, part);
    for (std::size_t column = 0; column < inner_; ++column) {
      if (mask[begin + past + column] != 0)
        prompt.add(static_cast<std::int32_t>(ids[row * inner_ + column]), part);
    }
  }
  return true;
}

std::span<const SequenceTokens> Batch::sampled() {
  was_sampled_ = true;
  std::size_t count = 0;
  for (std::size_t row = 0; row < rows_; ++row) {
    const SequenceTokens& part = parts_[row];
    const Answer answer = answers_[row];
    if (part.outputs <= 0 || part.sequence != answer.first_beam) continue;
    const std::size_t length = answer.tokens != nullptr ? answer.tokens->items().size() : 0;
    const std::size_t made =
        answer.tokens != nullptr ? length - std::min(length, answer.without_drafts) : 1;
    auto depth = static_cast<std::int32_t>(end_of(part));
    if (answer.tokens != nullptr) depth -= part.outputs - 1;
    for (const std::size_t end = std::min(count + made, sampled_.size()); count < end; ++count)
      sampled_[count] = {part.sequence, depth++, 1, phase_names::sampling.id()};
  }
  return {sampled_.data(), count};
}

}  // namespace lmprof::probe::openvino
