// Watches each request until it is over, adds it up from the recent phases, and finds its arrival.
#include "analysis/running_requests.h"

#include <algorithm>

#include "analysis/phases/probe_cost.h"
#include "analysis/phases/requests.h"
#include "analysis/running_analysis.h"
#include "analysis/sensors/energy.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

constexpr double nanoseconds_in(std::chrono::duration<double, std::nano> time) {
  return time.count();
}

// So that new timed steps have untouched ones to be compared with.
constexpr std::size_t kFewestRecentPhases = 4096;
// Older requests, connections and readings have no bearing on a request.
constexpr double kRelevantPastNs = nanoseconds_in(std::chrono::minutes(1));
// An engine may decode its requests in turn, however slow each step is.
constexpr double kMostChanceInAStepNs = 50 * kNsPerMs;
// How long a finished request waits for the queue to hold no other prompt of its length.
constexpr double kLongestDoubtNs = nanoseconds_in(std::chrono::seconds(30));

// A list from which old phases can be dropped, in the form that the analysis takes.
Phases copy_of(const std::deque<Phase>& recent) {
  Phases phases;
  for (const Phase& phase : recent) phases.add(phase);
  return phases;
}

}  // namespace

void RunningRequests::add_counter(const trace::Counter& counter) {
  using namespace trace::quantities;
  const trace::Definitions& defined = reader_->definitions();
  const std::string& name = defined[counter.name];
  const double ns = reader_->to_ns(counter.track, counter.time);
  if (name == kMinorFaults.name) starts_ns_.try_emplace(defined[counter.track].pid, ns);
  if (name != kPower.name && name != kEnergy.name && name != kPluggedIn.name) return;
  power_.add(counter);
  latest_power_ns_ = ns;
}

void RunningRequests::notice(const trace::Event& event) {
  const trace::Definitions& defined = reader_->definitions();
  if (const auto* counter = std::get_if<trace::Counter>(&event)) {
    add_counter(*counter);
  } else if (const auto* begin = std::get_if<trace::RecordingBegin>(&event)) {
    facts_.add(*begin);
  } else if (const auto* wait = std::get_if<trace::Unanswered>(&event)) {
    unanswered_.push_back(
        {static_cast<double>(wait->arrived_ns), static_cast<double>(wait->seen_ns)});
  } else if (const auto* property = std::get_if<trace::Property>(&event)) {
    if (property->context == 0) return facts_.add(*property);
    settings_[property->context][defined[property->key]] = property->text != trace::StringId{}
                                                               ? Value(defined[property->text])
                                                               : Value(property->number);
  }
}

void RunningRequests::add_part(const Phase& phase, const trace::SequenceTokens& part,
                               const Process& process) {
  const std::string& name = reader_->definitions()[part.phase];
  if (part.request == 0 || (name != kPrefill && name != kDecode && name != kSampling)) return;
  if (closed_.contains(part.request)) {
    if (!phase.is_auxiliary && resumed_.insert(part.request).second) ++flaws_.resumed;
    return;
  }
  if (name == kPrefill && !phase.is_auxiliary && !requests_.contains(part.request)) {
    for (const std::uint32_t id : unfinished_) {
      Request& older = requests_.at(id);
      if (older.first_batch.context == phase.context) older.sequences.erase(part.sequence);
    }
    requests_[part.request] = {phase, phase.begin_of_request(part)};
    unfinished_.insert(part.request);
    arrivals_.add_evaluator(phase.track);
  }
  if (!unfinished_.contains(part.request)) return;
  Request& request = requests_.at(part.request);
  request.last_ns = phase.time.end;
  request.last_chance_ns = process.chance_ns;
  if (phase.is_auxiliary) return;
  request.sequences.insert(part.sequence);
  request.is_answering |= name != kPrefill;
}

void RunningRequests::add(const Phase& phase, ReadTime now) {
  const std::string& name = reader_->definitions()[phase.name];
  if (name == kTokenize) return arrivals_.add_tokenizing(phase);
  if (name == kLoad) return loads_.push_back(phase);
  if (phase.sequences.empty() && !phase.is_evaluation() && name != kEncode) return;
  // As PhaseLog::assign_remaining_segments does.
  for (Phase& load : loads_) {
    if (load.segment == 0 && pid_of(load) == pid_of(phase)) load.segment = phase.segment;
  }
  latest_ns_ = std::max(latest_ns_, phase.time.end);
  latest_at_ = now;
  Process& process = processes_[pid_of(phase)];
  const auto follows_pause = &trace::SequenceTokens::follows_pause;
  if (std::ranges::none_of(phase.sequences, follows_pause))
    process.chance_ns += std::max(0.0, phase.time.begin - process.last_ns);
  if (name == kDecode) process.chance_ns += std::min(phase.time.length(), kMostChanceInAStepNs);
  process.last_ns = std::max(process.last_ns, phase.time.end);
  for (const trace::SequenceTokens& part : phase.sequences) add_part(phase, part, process);

  auto place = phases_.end();
  while (place != phases_.begin() && place[-1].called_ns > phase.called_ns) --place;
  phases_.insert(place, phase);
}

bool RunningRequests::has_finished(const Request& request, const Outlook& outlook,
                                   double now_ns) const {
  if (outlook.has_ended) return true;
  // Its connection and its power are written a little later.
  if (now_ns - request.last_ns < nanoseconds_in(kTimeout)) return false;
  const std::int32_t pid = pid_of(request.first_batch);
  const Process& process = processes_.at(pid);
  const double idle_ns = outlook.busy.contains(pid) ? 0 : now_ns - process.last_ns;
  return request.sequences.empty() ||
         process.chance_ns - request.last_chance_ns + idle_ns >= nanoseconds_in(kQuietTime);
}

void RunningRequests::update_rows(const std::vector<std::uint32_t>& finished,
                                  const RecordingFacts& recording) {
  const trace::Definitions& defined = reader_->definitions();
  Phases phases = copy_of(phases_);
  take_out_probe_cost(phases);
  const PowerCurve power(power_, recording, {});
  for (Phase& phase : phases) {
    phase.energy_j = power.joules(phase.time);
    if (phase.energy_j && phase.paused_ns + phase.probe_ns > 0)
      *phase.energy_j *= phase.total_ms() * kNsPerMs / phase.time.length();
  }
  const std::vector<TokenRow> tokens = list_tokens(phases, defined);
  for (RequestRow& row : list_requests(phases, tokens, {}, defined)) {
    if (!unfinished_.contains(row.id)) continue;
    std::optional<RequestRow>& own = requests_.at(row.id).row;
    row.number = own ? own->number : numbered_++;
    own = row;
  }
  for (const TokenRow& token : tokens) {
    if (!token.is_first || !std::ranges::binary_search(finished, token.request)) continue;
    std::optional<TokenRow>& first = requests_.at(token.request).first_token;
    if (!first) first = token;
  }
  for (const std::uint32_t id : finished) {
    Request& request = requests_.at(id);
    request.is_over = true;
    request.settings = settings_[request.first_batch.context];
    unfinished_.erase(id);
    closed_.insert(id);
    if (!request.row) requests_.erase(id);  // its only batch failed
  }
  for (auto& [id, request] : requests_) {
    if (!request.row || !(request.is_answering || request.is_over)) continue;
    request.prompt.begin_ms = request.row->begin_ms;
    request.prompt.tokens = static_cast<std::uint64_t>(request.row->reused_tokens.value_or(0)) +
                            request.row->prompt_tokens;
  }
}

void RunningRequests::decide_arrivals(bool is_idle, double now_ns) {
  std::vector<RunningArrivals::Prompt*> prompts;
  for (auto& [id, request] : requests_) {
    if (request.prompt.is_decided) continue;
    if (request.prompt.tokens == 0 && !request.is_over) break;  // its length is not known yet
    request.prompt.can_wait =
        !is_idle && (!request.is_over || now_ns - request.last_ns < kLongestDoubtNs);
    prompts.push_back(&request.prompt);
  }
  arrivals_.decide(prompts);
  if (is_idle) arrivals_.forget_waiting();
}

// Which connection is a request's depends on those of all requests that began before it.
std::vector<std::uint32_t> RunningRequests::ready() const {
  std::vector<std::uint32_t> ids;
  bool follows_unfinished = false;
  for (const auto& [id, request] : requests_) {
    follows_unfinished |= !request.is_over;
    if (request.is_over && !request.is_listed && request.prompt.is_decided &&
        (request.prompt.arrival_ms || unanswered_.empty() || !follows_unfinished))
      ids.push_back(id);
  }
  return ids;
}

void RunningRequests::list(const std::vector<std::uint32_t>& ids, Summary& summary) {
  std::map<std::uint32_t, RequestRow> rows;
  std::vector<ArrivingRequest> arriving;
  ServerLog server{unanswered_, starts_ns_};
  for (const auto& [id, request] : requests_) {
    if (!request.row) continue;
    RequestRow& row = rows[id] = *request.row;
    if (request.prompt.arrival_ms)
      row.queued_ms = row.wait[Stage::kQueueing] = row.begin_ms - *request.prompt.arrival_ms;
    arriving.push_back({&row, &request.first_batch});
    if (const auto ms = number_of(request.settings, facts::kStartUpTime))
      server.start_ups_ns[row.segment] = static_cast<double>(*ms) * kNsPerMs;
  }
  add_arrivals(arriving, copy_of(loads_), server, reader_->definitions());
  std::set<int> segments;
  for (const std::uint32_t id : ids) {
    Request& request = requests_.at(id);
    request.is_listed = true;
    const RequestRow& row = summary.requests.emplace_back(rows.at(id));
    if (request.first_token) summary.tokens.push_back(*request.first_token);
    if (segments.insert(row.segment).second)
      summary.segments.push_back({.number = row.segment, .properties = request.settings});
    request.settings.clear();
  }
}

void RunningRequests::forget_old_phases() {
  while (phases_.size() > kMaxPhasesOfARequest) phases_.pop_front();
  double needed_from_ns = kNever;
  std::erase_if(unfinished_, [&](std::uint32_t id) {
    const Request& request = requests_.at(id);
    if (phases_.size() < kMaxPhasesOfARequest || request.begin_ns > phases_.front().time.end) {
      needed_from_ns = std::min(needed_from_ns, request.begin_ns);
      return false;
    }
    ++flaws_.too_long;
    numbered_ += request.row ? 0 : 1;
    closed_.insert(id);
    resumed_.insert(id);
    requests_.erase(id);
    return true;
  });
  while (phases_.size() > kFewestRecentPhases && phases_.front().time.end < needed_from_ns)
    phases_.pop_front();
}

void RunningRequests::forget_the_past(const Outlook& outlook) {
  constexpr std::size_t kMany = 4096;
  constexpr double kLongestPowerNs = nanoseconds_in(std::chrono::hours(1));
  forget_old_phases();
  double from_ns = outlook.busy.empty() ? std::max(latest_ns_, latest_power_ns_) : latest_ns_;
  for (const auto& [id, request] : requests_) {
    if (!request.is_listed) from_ns = std::min(from_ns, request.begin_ns);
  }
  from_ns -= kRelevantPastNs;
  std::erase_if(requests_, [&](const auto& entry) { return entry.second.last_ns < from_ns; });
  std::erase_if(unanswered_, [&](const Interval& each) { return each.end < from_ns; });
  // An idle server may still answer others, such as a health check.
  if (unanswered_.size() > 16 * kMany)
    unanswered_.erase(unanswered_.begin(), unanswered_.begin() + kMany);
  std::erase_if(loads_, [&](const Phase& load) { return load.time.end < from_ns; });
  power_.keep_last(std::clamp(latest_power_ns_ - from_ns, kRelevantPastNs, kLongestPowerNs),
                   [](std::int32_t) { return true; });
  std::erase_if(starts_ns_, [&](const auto& entry) {
    return entry.second < from_ns && !outlook.is_alive(entry.first);
  });
  std::erase_if(processes_, [&](const auto& entry) { return entry.second.last_ns < from_ns; });
  for (; closed_.size() > kMany; closed_.erase(closed_.begin())) resumed_.erase(*closed_.begin());
  // Some programs make a new context for each request. The first ones tend to last.
  if (settings_.size() < kMany) return;
  std::set<trace::ContextId> used;
  for (const Phase& phase : phases_) used.insert(phase.context);
  const auto old = std::next(settings_.begin(), kMany / 16);
  const auto recent = std::prev(settings_.end(), kMany / 16);
  for (auto each = old; each != recent;)
    each = used.contains(each->first) ? std::next(each) : settings_.erase(each);
}

Summary RunningRequests::take(const Outlook& outlook, ReadTime now) {
  // An idle engine writes nothing, so only this machine's clock tells for how long.
  const double silent_ns = outlook.is_caught_up ? nanoseconds_in(now - latest_at_) : 0;
  const double now_ns = latest_ns_ + silent_ns;
  Summary summary{.recording = facts_.facts(PhaseLog(*reader_))};
  std::vector<std::uint32_t> finished;
  for (const std::uint32_t id : unfinished_) {
    if (has_finished(requests_.at(id), outlook, now_ns)) finished.push_back(id);
  }
  if (!finished.empty() &&
      (now >= next_rows_at_ || outlook.has_ended || phases_.size() >= kMaxPhasesOfARequest)) {
    update_rows(finished, summary.recording);
    // The work grows with the phases, so this keeps its share of a core the same.
    next_rows_at_ = now + std::chrono::microseconds(100) * phases_.size();
  }
  const bool is_idle =
      unfinished_.empty() && outlook.busy.empty() && silent_ns >= nanoseconds_in(kQuietTime);
  decide_arrivals(outlook.has_ended || (is_idle && unlisted() > 0), now_ns);
  if (const std::vector<std::uint32_t> ids = ready(); !ids.empty()) list(ids, summary);
  forget_the_past(outlook);
  return summary;
}

std::size_t RunningRequests::unlisted() const {
  return std::ranges::count(requests_, false,
                            [](const auto& entry) { return entry.second.is_listed; });
}

}  // namespace lmprof::analysis
