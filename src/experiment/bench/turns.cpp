// Matches each turn to a request in the server's trace, and falls back on the client's timings.
#include "experiment/bench/turns.h"

#include "experiment/harness/metrics.h"

namespace lmprof::bench {
namespace {

using analysis::RequestRow;

std::optional<double> ratio(std::optional<double> amount, std::optional<double> per) {
  return amount > 0 && per > 0 ? std::optional(*amount / *per) : std::nullopt;
}

std::int64_t prompt_length(const RequestRow& request) {
  return request.reused_tokens.value_or(0) + static_cast<std::int64_t>(request.prompt_tokens);
}

void take_from_answer(Turn& turn) {
  const Answer& answer = turn.answer;
  turn.prompt_tokens = answer.prompt_tokens;
  turn.generated_tokens = answer.generated_tokens;
  turn.first_token_ms = answer.first_ms;
  turn.decode_per_second =
      ratio(1000 * static_cast<double>(answer.generated_tokens.value_or(0) - 1),
            answer.last_ms.value_or(0) - answer.first_ms.value_or(0));
}

void take_from_request(const RequestRow& request, Turn& turn) {
  const auto evaluated = static_cast<double>(request.prompt_tokens);
  const double later_tokens = static_cast<double>(request.generated_tokens) - 1;
  turn.is_traced = true;
  turn.prompt_tokens = prompt_length(request);
  turn.reused_tokens = request.reused_tokens;
  turn.generated_tokens = request.generated_tokens;
  turn.first_token_ms = request.first_token_ms;
  turn.prefill_per_second = ratio(1000 * evaluated, request.prefill_ms);
  turn.decode_per_second = ratio(
      1000 * later_tokens, request.total_ms - request.first_token_ms.value_or(request.total_ms));
  turn.prefill_j_per_token = ratio(request.prefill_j, evaluated);
  turn.decode_j_per_token =
      ratio(request.generation_j.value_or(0) - request.first_sampling_j, later_tokens);
  turn.memory_bytes = request.memory_bytes;
  turn.temperature_c = request.temperature_c;
}

}  // namespace

// A device's clock is not this machine's, so turns are matched by their order and their lengths.
void measure_turns(std::span<Turn> turns, const analysis::Summary& summary) {
  const analysis::Segment* main = harness::main_segment(summary);
  std::vector<RequestRow> requests = summary.requests;
  std::erase_if(requests, [&](const RequestRow& request) {
    return request.generated_tokens == 0 || (main != nullptr && request.segment != main->number);
  });
  auto next = requests.begin();
  for (Turn& turn : turns) {
    take_from_answer(turn);
    const auto found = std::find_if(next, requests.end(), [&](const RequestRow& request) {
      return turn.answer.prompt_tokens ? turn.answer.prompt_tokens == prompt_length(request)
                                       : requests.size() == turns.size();
    });
    if (found == requests.end()) continue;
    next = found + 1;
    const bool is_cut_off =
        !summary.recording.incomplete_because.empty() &&
        turn.answer.generated_tokens > static_cast<std::int64_t>(found->generated_tokens);
    if (!is_cut_off) take_from_request(*found, turn);
  }
  if (!turns.empty()) turns.front().load_ms = harness::find_metric("load")->read(summary);
}

}  // namespace lmprof::bench
