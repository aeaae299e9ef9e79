// Splits the wait into stages: that of a server's requests, or else the whole run.
#include <set>

#include "analysis/account/books.h"
#include "analysis/phases/by_kind.h"
#include "engines/all.h"
#include "facts/facts.h"

namespace lmprof::analysis {
namespace {

// A server's wall time is mostly idle, and its requests overlap.
bool serves(const Summary& summary, const WallTime& wall) {
  if (summary.requests.empty()) return false;
  const std::optional<engines::Invoked> invoked = engines::invoked_by(summary.recording.command);
  const auto arrived = [](const RequestRow& request) { return request.queued_ms.has_value(); };
  return summary.recording.properties.contains(facts::kAttachedTo) ||
         (invoked && invoked->engine->starts_other_engines) ||
         std::ranges::any_of(summary.requests, arrived) ||
         summary.profile.asleep_ms > wall.total_ms / 4;
}

void split_requests(const Books& books, Stages& stages) {
  double first_ns = kNever;
  std::set<int> awaited_loads;  // the segments whose loading is in a request's wait
  for (const RequestRow& request : books.summary.requests) {
    for (std::size_t stage = 0; stage < stages.ms.size(); ++stage)
      stages.ms[stage] += request.wait.ms[stage];
    first_ns = std::min(first_ns, request.time().begin);
    if (request.wait[Stage::kLoading] > 0) awaited_loads.insert(request.segment);
  }
  // Once a server is up, some request waits for whatever it loads.
  ByKind<Stage> known;
  for (const Phase* phase : books.phases) {
    if (known.of(*phase, [&] { return stage_of(books.defined[phase->name]); }) == Stage::kLoading &&
        phase->time.begin > first_ns && !awaited_loads.contains(phase->segment))
      stages[Stage::kLoading] += phase->total_ms();
  }
  for (const auto& [segment, load] : unseen_loads(books)) {
    if (load.begin > first_ns && !awaited_loads.contains(segment))
      stages[Stage::kLoading] += load.length() / kNsPerMs;
  }
}

void split_run(const Books& books, const WallTime& wall, Stages& stages) {
  const Summary& summary = books.summary;
  for (const PhaseTotal& phase : summary.totals.phases)
    stages[stage_of(phase.name)] += phase.total_ms;
  // Phases that ran side by side share that time.
  const double phases_ms = stages.total_ms();
  for (double& ms : stages.ms)
    ms *= phases_ms > 0 ? 1 - std::min(1.0, wall.overlap_ms / phases_ms) : 0;
  double within_requests_ms = 0;
  for (const RequestRow& request : summary.requests)
    within_requests_ms += request.wait[Stage::kOutside];
  within_requests_ms -= stages[Stage::kText];
  const double own_ms = std::max(summary.profile.own_time_ms,
                                 summary.profile.own_work_ms + system_time_between(books).ms);
  stages[Stage::kOutside] = std::clamp(std::max(within_requests_ms, own_ms), 0.0, wall.outside_ms);
  stages[summary.is_filtered ? Stage::kOutside : Stage::kStartUp] +=
      wall.outside_ms - stages[Stage::kOutside];
}

}  // namespace

Stage stage_of(const std::string& phase) {
  using enum Stage;
  static const std::map<std::string, Stage> kStages = {
      {kLoad, kLoading},  {kWarmup, kLoading},    {kTokenize, kText},    {kDetokenize, kText},
      {"mel", kEncoding}, {kEncode, kEncoding},   {kEmbed, kEncoding},   {kPrefill, kPrompt},
      {kMixed, kPrompt},  {kDecode, kGeneration}, {kDraft, kGeneration}, {kSampling, kChoosing}};
  const auto found = kStages.find(phase);
  return found != kStages.end() ? found->second : kOtherPhases;
}

void split_wait(const Books& books, const WallTime& selected, Account& account) {
  account.is_of_requests = !account.is_of_one_phase && serves(books.summary, selected);
  account.is_of_requests ? split_requests(books, account.stages)
                         : split_run(books, selected, account.stages);
}

SystemTime system_time_between(const Books& books) {
  // The counters are read ten times a second, so they say little about a shorter gap.
  constexpr double kShortestNs = 300 * kNsPerMs;
  std::map<std::int32_t, double> ends_ns;
  std::map<std::int32_t, std::vector<Interval>> gaps;
  for (const Phase* phase : books.phases) {
    const std::int32_t pid = books.defined[phase->track].pid;
    double& end_ns = ends_ns.try_emplace(pid, phase->time.begin).first->second;
    // What comes before a load is part of starting.
    if (phase->time.begin - end_ns >= kShortestNs && books.defined[phase->name] != kLoad &&
        !books.summary.is_filtered)
      gaps[pid].push_back({end_ns, phase->time.begin});
    end_ns = std::max(end_ns, phase->time.end);
  }
  const auto rise_of = [&](const trace::Quantity& quantity) {
    double rise = 0;
    for (const SensorSeries* sensor : books.sensors.all_of(quantity)) {
      for (const Interval& gap : gaps[sensor->pid])
        rise += sensor->series.at(gap.end) - sensor->series.at(gap.begin);
    }
    return rise;
  };
  return {rise_of(trace::quantities::kSystemTime), rise_of(trace::quantities::kMinorFaults)};
}

std::vector<RunSlice> slice_run(const Books& books, Interval run, std::size_t count) {
  if (!(run.length() > 0) || !std::isfinite(run.length()) || books.phases.empty()) return {};
  const double step_ns = run.length() / static_cast<double>(count);
  const auto slice_at = [&](std::size_t place) {
    const double begin = run.begin + step_ns * static_cast<double>(place);
    return Interval{begin, begin + step_ns};
  };
  std::vector<RunSlice> slices(count);
  ByKind<Stage> stages;
  for (const Phase* phase : books.phases) {
    if (!(phase->time.length() > 0)) continue;
    const Stage stage = stages.of(*phase, [&] { return stage_of(books.defined[phase->name]); });
    const double own = phase->total_ms() / phase->time.length();
    auto place = static_cast<std::size_t>(
        std::max<std::int64_t>(0, whole_number((phase->time.begin - run.begin) / step_ns)));
    for (; place < count && slice_at(place).begin < phase->time.end; ++place) {
      const Interval slice = slice_at(place);
      slices[place].stages[stage] +=
          own * (std::min(slice.end, phase->time.end) - std::max(slice.begin, phase->time.begin));
    }
  }
  for (std::size_t place = 0; place < count; ++place) {
    const Interval slice = slice_at(place);
    slices[place].begin_ms = slice.begin / kNsPerMs;
    for (const SensorSeries* process :
         books.sensors.all_of(trace::quantities::kResidentMemory, {&slice, 1})) {
      slices[place].resident_bytes =
          std::max(slices[place].resident_bytes.value_or(0), process->series.bounds(slice).high);
    }
  }
  return slices;
}

Contention::Contention(std::span<const SensorTotal> sensors) {
  for (const SensorTotal& sensor : sensors) {
    if (sensor.quantity == trace::quantities::kRunQueueDelay.name)
      queued_ms = std::max(queued_ms, sensor.min.value_or(0));
    if (sensor.quantity == trace::quantities::kCompetingTime.name)
      programs.push_back({sensor.subject, 1, sensor.total.value_or(0)});
  }
  std::erase_if(programs,
                [&](const NamedTotal& program) { return program.total_ms <= queued_ms / 5; });
  std::ranges::stable_sort(programs, std::greater(), &NamedTotal::total_ms);
}

std::string Contention::names() const {
  return programs.empty()
             ? ""
             : programs[0].name + (programs.size() > 1 ? " and " + programs[1].name : "");
}

}  // namespace lmprof::analysis
