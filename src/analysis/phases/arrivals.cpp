// Pairs requests with the tokenizing of their prompts, or else with connections that waited.
#include "analysis/phases/arrivals.h"

#include <set>

namespace lmprof::analysis {
namespace {

using Requests = std::span<const ArrivingRequest>;

// Connections are seen ten times a second, and a server takes a moment to hand work over.
constexpr double kHandOverNs = 250 * kNsPerMs;
// The kernel keeps the times of connections and processes in ticks of at most this length.
constexpr double kTickNs = 10 * kNsPerMs;

// A server tokenizes a request as it arrives, on another thread. Only the prompt's length links the
// two, so they are paired only if as many prompts of that length arrived as were evaluated.
void add_by_tokenizing(Requests requests, const Phases& phases, const trace::Definitions& defined) {
  std::set<trace::TrackId> evaluators;
  std::map<std::uint64_t, std::vector<RequestRow*>> by_length;
  for (const auto& [row, first_batch] : requests) {
    evaluators.insert(first_batch->track);
    by_length[static_cast<std::uint64_t>(row->reused_tokens.value_or(0)) + row->prompt_tokens]
        .push_back(row);
  }
  std::map<std::uint64_t, std::vector<double>> arrivals_ms;
  for (const Phase& phase : phases) {
    if (defined[phase.name] == kTokenize && !evaluators.contains(phase.track))
      arrivals_ms[phase.tokens].push_back(phase.time.end / kNsPerMs);
  }
  for (const auto& [length, alike] : by_length) {
    std::vector<double>& arrivals = arrivals_ms[length];
    std::sort(arrivals.begin(), arrivals.end());
    const auto is_before = [](double ms, const RequestRow* row) { return ms <= row->begin_ms; };
    if (!std::equal(arrivals.begin(), arrivals.end(), alike.begin(), alike.end(), is_before))
      continue;
    for (std::size_t place = 0; place < alike.size(); ++place) {
      alike[place]->queued_ms = alike[place]->wait[Stage::kQueueing] =
          alike[place]->begin_ms - arrivals[place];
    }
  }
}

// The connections that no request has claimed yet.
class WaitingConnections {
 public:
  explicit WaitingConnections(std::vector<Interval> all) : coming_(std::move(all)) {
    std::ranges::sort(coming_, std::greater(), &Interval::begin);
  }

  // The arrival of the oldest one that got its answer while the request ran, as that one's would.
  std::optional<double> claim(Interval work, double idle_since_ns) {
    constexpr int kMaxTried = 256;
    for (; !coming_.empty() && coming_.back().begin <= work.begin + kTickNs; coming_.pop_back())
      arrived_.emplace(coming_.back().begin, coming_.back().end);
    auto each = arrived_.begin();
    for (int tried = 0; each != arrived_.end() && tried < kMaxTried; ++tried) {
      const auto [arrived_ns, seen_ns] = *each;
      if (seen_ns > work.end + kHandOverNs) {
        ++each;
        continue;
      }
      each = arrived_.erase(each);
      if (seen_ns >= work.begin - kHandOverNs) return std::min(arrived_ns, work.begin);
      --tried;
    }
    // A connection may be answered only after several requests, as by an agent. One that found the
    // engine idle is taken to have sent this request, so that it isn't seen to queue behind itself.
    if (const auto own = arrived_.lower_bound(idle_since_ns - kTickNs); own != arrived_.end())
      arrived_.erase(own);
    return std::nullopt;
  }

 private:
  std::vector<Interval> coming_;  // the latest first
  std::multimap<double, double> arrived_;
};

// It is a queue only if the request's turn came when another's ended. Otherwise the server had
// work of its own to do, such as retrieval.
void split_lead(RequestRow& row, double loading_from_ns, double last_end_ns) {
  const Interval lead{row.time().begin, row.begin_ms * kNsPerMs};
  const double own_from_ns = std::clamp(loading_from_ns, lead.begin, lead.end);
  const double turn_ns = own_from_ns - last_end_ns < kHandOverNs
                             ? std::clamp(last_end_ns, lead.begin, own_from_ns)
                             : lead.begin;
  row.wait[Stage::kQueueing] = (turn_ns - lead.begin) / kNsPerMs;
  row.wait[Stage::kOutside] += (own_from_ns - turn_ns) / kNsPerMs;
  row.wait[Stage::kLoading] = (lead.end - own_from_ns) / kNsPerMs;
}

void add_by_connections(Requests requests, const Phases& phases, const ServerLog& server,
                        const trace::Definitions& defined) {
  std::map<int, double> loads_ns;  // by segment, until its first request has taken it
  for (const Phase& phase : phases) {
    if (defined[phase.name] == kLoad) loads_ns.try_emplace(phase.segment, phase.time.begin);
  }
  std::map<std::int32_t, double> starts_ns = server.starts_ns;
  std::map<int, double> start_ups_ns = server.start_ups_ns;
  std::set<double> ends_ns = {-kNever};
  for (const ArrivingRequest& request : requests) ends_ns.insert(request.row->time().end);
  WaitingConnections connections(server.unanswered);
  for (const auto& [row, first_batch] : requests) {
    const Interval work{row->begin_ms * kNsPerMs, row->time().end};
    const double last_end_ns = *std::prev(ends_ns.upper_bound(work.begin));
    const std::optional<double> arrived_ns = connections.claim(work, last_end_ns);
    const std::int32_t pid = defined[first_batch->track].pid;
    if (const auto start_up = start_ups_ns.extract(row->segment))
      starts_ns.try_emplace(pid, work.begin - start_up.mapped());
    const auto start = starts_ns.extract(pid);
    const auto load = loads_ns.extract(row->segment);
    if (!arrived_ns || row->queued_ms) continue;
    row->queued_ms = (work.begin - *arrived_ns) / kNsPerMs;
    const bool has_own_process = start && start.mapped() > *arrived_ns - kTickNs;
    // Before it starts a process, a server reads the model's header and makes room.
    const double loading_from_ns =
        has_own_process ? std::min(start.mapped(), std::max(*arrived_ns, last_end_ns))
        : load && load.mapped() > *arrived_ns ? load.mapped()
                                              : kNever;
    split_lead(*row, loading_from_ns, last_end_ns);
  }
}

}  // namespace

void add_arrivals(Requests requests, const Phases& phases, const ServerLog& server,
                  const trace::Definitions& defined) {
  add_by_tokenizing(requests, phases, defined);
  if (!server.unanswered.empty()) add_by_connections(requests, phases, server, defined);
}

}  // namespace lmprof::analysis
