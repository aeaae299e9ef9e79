// Finding: one model is loaded again and again.
#include "analysis/findings/checks.h"
#include "analysis/phases/by_kind.h"
#include "facts/facts.h"

namespace lmprof::analysis::findings {
namespace {

struct Life {
  Interval loading{kNever, -kNever};  // until the first work, if that follows at once
  double started_ns = kNever;         // of its process, if it has one of its own
  double end_ns = -kNever;
  bool has_worked = false;
};

std::map<int, Life> lives_of(const Evidence& run) {
  // A server notices that its new process is ready only after a while. A longer gap is idle time.
  constexpr double kLongestWakingNs = 500 * kNsPerMs;
  std::map<std::int32_t, double> starts_ns = run.sensors.process_starts();
  std::map<int, Life> lives;
  ByKind<Stage> stages;
  for (const Phase* phase : run.phases) {
    Life& life = lives[phase->segment];
    if (const auto start = starts_ns.extract(run.defined[phase->track].pid))
      life.started_ns = start.mapped();
    if (stages.of(*phase, [&] { return stage_of(run.defined[phase->name]); }) == Stage::kLoading) {
      if (!life.has_worked)
        life.loading = {std::min(life.loading.begin, phase->time.begin), phase->time.end};
    } else if (phase->is_evaluation()) {
      if (!std::exchange(life.has_worked, true) &&
          phase->time.begin - life.loading.end < kLongestWakingNs)
        life.loading.end = phase->time.begin;
      life.end_ns = phase->time.end;
    }
  }
  for (const auto& [segment, load] : unseen_loads(run)) lives[segment].loading = load;
  return lives;
}

}  // namespace

Result model_reloaded(const Evidence& run) {
  if (run.summary.segments.size() < 2) return std::nullopt;
  const std::map<int, Life> lives = lives_of(run);
  std::map<std::tuple<std::string, std::string, std::int64_t>, const Segment*> last_of_model;
  double cost_ms = 0;
  int reloads = 0;
  std::string changed;
  for (const Segment& segment : run.summary.segments) {
    const Properties& own = segment.properties;
    const std::int64_t bytes = number_of(own, facts::kModelBytes).value_or(0);
    // A benchmark makes a context for each test by design.
    if ((bytes == 0 && !own.contains(facts::kModelFile)) || segment.is_helper ||
        own.contains(facts::kBenchTool) || !lives.contains(segment.number))
      continue;
    const Segment* before =
        std::exchange(last_of_model[{text_of(own, facts::kModelFile),
                                     text_of(own, facts::kModelDescription), bytes}],
                      &segment);
    const Life& life = lives.at(segment.number);
    if (before == nullptr || lives.at(before->number).end_ns > life.loading.begin ||
        life.loading.length() <= 0)
      continue;
    ++reloads;
    cost_ms += (life.loading.end - std::max(lives.at(before->number).end_ns,
                                            std::min(life.loading.begin, life.started_ns))) /
               kNsPerMs;
    for (const auto& [key, name] : {std::pair{facts::kContextSize, "context size"},
                                    {facts::kBatchSize, "batch size"},
                                    {facts::kThreads, "number of threads"}}) {
      if (changed.empty() && number_of(before->properties, key) != number_of(own, key))
        changed = name;
    }
  }
  if (reloads == 0 || cost_ms < run.busy_ms / 5 || cost_ms < 200) return std::nullopt;
  return Finding{.title = "The model is loaded again",
                 .message = fmt::format(
                     "It was loaded, or given a new context, {} more time{}, in {} on average{}.",
                     reloads, reloads == 1 ? "" : "s", time_text(cost_ms / reloads),
                     changed.empty() ? "" : ", with another " + changed),
                 .remedy = {changed.empty() ? kKeepLoaded : kSameSettings},
                 .cost_ms = cost_ms,
                 .evidence = {{"reloads", reloads}}};
}

}  // namespace lmprof::analysis::findings
