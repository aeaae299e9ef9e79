// Adds up each request's tokens, time and energy from its phases.
#include "analysis/phases/requests.h"

#include <map>
#include <set>

#include "analysis/phases/engine_time.h"
#include "analysis/phases/tokens.h"

namespace lmprof::analysis {
namespace {

struct Request {
  RequestRow row;
  const Phase* first_batch;
  bool is_answering = false;
  std::uint64_t decoded_tokens = 0;
  double decoding_ms = 0;  // with the shares of those that decoded in the same batches
};

void add_time(RequestRow& row, const Phase& phase, double share, const std::string& name) {
  if (phase.outcome != Outcome::kFinished) return;
  (name == kEncode    ? row.encode_ms
   : name == kPrefill ? row.prefill_ms
   : name == kDecode  ? row.decode_ms
                      : row.sampling_ms) += phase.total_ms() * share;
  std::optional<double>& joules =
      name == kPrefill || name == kEncode ? row.prefill_j : row.generation_j;
  joules =
      joules && phase.energy_j ? std::optional(*joules + *phase.energy_j * share) : std::nullopt;
}

void add_part(Request& request, const Phase& phase, const trace::SequenceTokens& part,
              const std::string& name) {
  RequestRow& row = request.row;
  add_time(row, phase, phase.share_of(part), name);
  if (phase.is_auxiliary) return;
  row.end_ms = phase.time.end / kNsPerMs;
  row.total_ms = row.end_ms - row.begin_ms;
  row.drafts.offered += part.drafts;
  row.drafts.accepted += part.accepted;
  request.is_answering = name != kPrefill;
  const std::uint32_t kept = part.tokens - part.discarded;
  if (name == kPrefill) {
    row.prompt_tokens += kept;
  } else if (name == kDecode) {
    // Beams run in step with the sequence that they were forked from, so only that one counts.
    request.decoded_tokens += part.sequence == row.sequence ? kept : 0;
  } else {
    if (row.generated_tokens == 0) row.first_sampling_j = row.generation_j.value_or(0);
    row.generated_tokens += kept;
  }
}

// Those ahead of a request when it arrives are what it may have to wait for.
void count_present(std::map<std::uint32_t, Request>& requests) {
  std::multimap<double, RequestRow*> arrivals;
  for (auto& [number, request] : requests) arrivals.emplace(request.row.time().begin, &request.row);
  std::multiset<double> ends_ns;
  for (const auto& [ns, row] : arrivals) {
    ends_ns.erase(ends_ns.begin(), ends_ns.upper_bound(ns));
    ends_ns.insert(row->time().end);
    row->at_once = static_cast<int>(ends_ns.size());
  }
}

class RequestList {
 public:
  explicit RequestList(const trace::Definitions& defined) : defined_(&defined) {}

  void add(const Phase& phase) {
    const bool is_counted =
        phase.outcome == Outcome::kPaused ||
        (phase.outcome == Outcome::kFinished && (phase.tokens > 0 || phase.is_auxiliary));
    const bool leads =
        phase.is_auxiliary && !phase.sequences.empty() && phase.sequences.front().request == 0;
    if ((*defined_)[phase.name] == kEncode || leads) {
      unclaimed_[phase.track].push_back(&phase);
    } else if (is_counted) {
      for (const trace::SequenceTokens& part : phase.sequences) add(phase, part);
      add_decoding(phase);
    }
  }

  std::map<std::uint32_t, Request> requests;

 private:
  void add_decoding(const Phase& phase) {
    const double ms = phase.outcome == Outcome::kFinished ? ms_under(kDecode, phase, *defined_) : 0;
    for (const trace::SequenceTokens& part : phase.sequences) {
      const auto found = requests.find(part.request);
      if (found != requests.end() && part.sequence == found->second.row.sequence &&
          (*defined_)[part.phase] == kDecode)
        found->second.decoding_ms += ms;
    }
  }

  void add(const Phase& phase, const trace::SequenceTokens& part) {
    const std::string& name = (*defined_)[part.phase];
    if (name != kPrefill && name != kDecode && name != kSampling) return;
    // A prompt that began before the recording is in no request.
    if (name == kPrefill && !phase.is_auxiliary && part.request != 0 &&
        !requests.contains(part.request)) {
      const double begin_ms = phase.begin_of_request(part) / kNsPerMs;
      Request& request =
          requests[part.request] = {{phase.segment, part.sequence, begin_ms}, &phase};
      if (part.depth >= 0) request.row.reused_tokens = part.depth;
      if (part.servers_id > 0) request.row.servers_id = part.servers_id - 1;
    }
    const auto found = requests.find(part.request);
    if (found == requests.end()) return;
    Request& request = found->second;
    add_part(request, phase, part, name);
    if (request.is_answering && request.row.generated_tokens != 1) return;
    // What an encoder or a drafter did on this thread since the request began was for it.
    for (const Phase* early : std::exchange(unclaimed_[phase.track], {})) {
      if (early->time.end / kNsPerMs >= request.row.begin_ms)
        add_time(request.row, *early, 1, (*defined_)[early->name] == kEncode ? kEncode : kPrefill);
    }
  }

  const trace::Definitions* defined_;
  std::map<trace::TrackId, std::vector<const Phase*>> unclaimed_;
};

}  // namespace

std::vector<RequestRow> list_requests(const Phases& phases, std::span<const TokenRow> all_tokens,
                                      const ServerLog& server, const trace::Definitions& defined) {
  RequestList list(defined);
  for (const Phase& phase : phases) list.add(phase);
  for (const TokenRow& token : all_tokens) {
    const auto found = list.requests.find(token.request);
    if (found == list.requests.end() || token.sequence != found->second.row.sequence) continue;
    RequestRow& row = found->second.row;
    if (token.is_first && !row.first_token_ms) row.first_token_ms = token.latency_ms;
    if (!token.is_first) row.slowest_token_ms = std::max(row.slowest_token_ms, token.latency_ms);
    row.total_ms = std::max(0.0, row.total_ms - token.probe_ms);
  }
  std::vector<ArrivingRequest> arriving;
  const EngineTime engine(phases, defined);
  std::int64_t listed = 0;
  for (auto& [number, request] : list.requests) {
    // In a program that never samples, each decode makes a token.
    if (request.row.generated_tokens == 0) request.row.generated_tokens = request.decoded_tokens;
    if (!request.is_answering) request.row.generation_j.reset();
    request.row.number = listed++;
    request.row.id = number;
    request.row.origin = request.first_batch->origin();
    engine.split_wait(request.row, defined[request.first_batch->track].pid, request.decoding_ms);
    arriving.push_back({&request.row, request.first_batch});
  }
  add_arrivals(arriving, phases, server, defined);
  count_present(list.requests);
  std::vector<RequestRow> rows;
  rows.reserve(list.requests.size());
  for (const auto& [number, request] : list.requests) rows.push_back(request.row);
  return rows;
}

std::vector<RequestRow> select_requests(std::vector<RequestRow> requests, const Filter& filter) {
  std::erase_if(requests, [&](const RequestRow& row) {
    return !filter.has_in_range(row.segment, row.origin) ||
           filter.request.value_or(row.id) != row.id;
  });
  return requests;
}

}  // namespace lmprof::analysis
