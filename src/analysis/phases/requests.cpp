#include "analysis/phases/requests.h"

#include <map>
#include <set>

namespace lmprof::analysis {
namespace {

struct Request {
  RequestRow row;
  const Phase* first_batch;
  bool is_answering = false;
  std::uint64_t decoded_tokens = 0;

  std::uint64_t prompt_length() const {
    return static_cast<std::uint64_t>(row.reused_tokens.value_or(0)) + row.prompt_tokens;
  }
  bool prompt_goes_on_at(std::int32_t depth) const {
    return !is_answering && (depth < 0 || static_cast<std::uint64_t>(depth) == prompt_length());
  }
};

void add_part(Request& request, const Phase& phase, const trace::SequenceTokens& part,
              const std::string& name, bool is_fork = false) {
  RequestRow& row = request.row;
  const double share = part.tokens / std::max<double>(phase.tokens, part.tokens);
  const double own_ms = phase.total_ms() * share;
  std::optional<double>& joules = name == kPrefill ? row.prefill_j : row.generation_j;
  joules =
      joules && phase.energy_j ? std::optional(*joules + *phase.energy_j * share) : std::nullopt;
  row.total_ms = phase.time.end / kNsPerMs - row.begin_ms;
  request.is_answering = name != kPrefill;
  if (name == kPrefill) {
    row.prompt_tokens += part.tokens;
    row.prefill_ms += own_ms;
  } else if (name == kDecode) {
    request.decoded_tokens += is_fork ? 0 : part.tokens;
    row.decode_ms += own_ms;
  } else {
    if (row.generated_tokens++ == 0) {
      row.first_token_ms = row.total_ms;
      row.first_sampling_j = row.generation_j.value_or(0);
    }
    row.sampling_ms += own_ms;
  }
}

// A server tokenizes a request as it arrives, on another thread. Only the prompt's length links the
// two, so they are paired only where as many of that length came as were evaluated.
void add_queueing(std::vector<Request>& requests, const std::deque<Phase>& phases,
                  const trace::Definitions& defined) {
  std::set<trace::TrackId> evaluators;
  std::map<std::uint64_t, std::vector<Request*>> by_length;
  for (Request& request : requests) {
    evaluators.insert(request.first_batch->track);
    by_length[request.prompt_length()].push_back(&request);
  }
  std::map<std::uint64_t, std::vector<double>> arrivals_ms;
  for (const Phase& phase : phases) {
    if (defined[phase.name] == kTokenize && !evaluators.contains(phase.track))
      arrivals_ms[phase.tokens].push_back(phase.time.end / kNsPerMs);
  }
  for (const auto& [length, alike] : by_length) {
    std::vector<double>& arrivals = arrivals_ms[length];
    std::sort(arrivals.begin(), arrivals.end());
    const auto is_before = [](double ms, const Request* request) {
      return ms <= request->row.begin_ms;
    };
    if (!std::equal(arrivals.begin(), arrivals.end(), alike.begin(), alike.end(), is_before))
      continue;
    for (std::size_t place = 0; place < alike.size(); ++place)
      alike[place]->row.queued_ms = alike[place]->row.begin_ms - arrivals[place];
  }
}

}  // namespace

std::vector<RequestRow> list_requests(const std::deque<Phase>& phases, const Filter& filter,
                                      const trace::Definitions& defined) {
  std::vector<Request> requests;
  std::map<std::pair<int, std::int32_t>, std::size_t> latest;  // by segment and sequence
  for (const Phase& phase : phases) {
    if (phase.outcome != Outcome::kFinished || phase.tokens == 0) continue;
    for (const trace::SequenceTokens& part : phase.sequences) {
      const std::string& name = defined[part.phase];
      auto open = latest.find({phase.segment, part.sequence});
      if (name == kPrefill &&
          (open == latest.end() || !requests[open->second].prompt_goes_on_at(part.depth))) {
        open = latest.insert_or_assign({phase.segment, part.sequence}, requests.size()).first;
        requests.push_back({{phase.segment, part.sequence, phase.time.begin / kNsPerMs}, &phase});
        if (part.depth >= 0) requests.back().row.reused_tokens = part.depth;
      }
      if (open != latest.end() && (name == kPrefill || name == kDecode || name == kSampling))
        add_part(requests[open->second], phase, part, name);
      // A beam has no prompt of its own, and keeps step with the sequence that it was forked from.
      const trace::SequenceTokens& first = phase.sequences.front();
      if (open == latest.end() && name == kDecode && part.depth >= 0 && part.depth == first.depth) {
        if (const auto source = latest.find({phase.segment, first.sequence});
            source != latest.end())
          add_part(requests[source->second], phase, part, name, true);
      }
    }
  }
  add_queueing(requests, phases, defined);
  std::vector<RequestRow> rows;
  for (Request& request : requests) {
    // In a program that never samples, each decode makes a token.
    if (request.row.generated_tokens == 0) request.row.generated_tokens = request.decoded_tokens;
    if (!request.is_answering) request.row.generation_j.reset();
    if (is_in_range(*request.first_batch, filter)) rows.push_back(request.row);
  }
  return rows;
}

}  // namespace lmprof::analysis
