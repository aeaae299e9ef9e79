// Asks three questions of the wait. Was the work needed? Did it run as fast as the device can? Did
// it have the device?
#include "analysis/account/books.h"

namespace lmprof::analysis {
namespace {

using enum Loses;
using List = std::vector<Avoidable>;

// Such as " Much of it is in sort.", from the samples of those phases that are in no op.
std::string functions_behind(const Books& books, double ms, auto is_wanted) {
  for (const HostWork& work : books.summary.profile.host_work) {
    const HostWork::Share& top = work.functions.front();
    if (work.phase && is_wanted(*work.phase) && top.ms >= ms / 3)
      return fmt::format(" Much of it is in {:.60}{}.", top.function,
                         top.mostly_in ? fmt::format(", and there in {:.60}", *top.mostly_in) : "");
  }
  return {};
}

void add_stages(const Books& books, List& list) {
  struct Spare {
    Stage stage;
    Loses loses;
    const char* explained_by;
  };
  constexpr auto kSpare =
      std::to_array<Spare>({{Stage::kLoading, kUnneededWork, "model-reloaded"},
                            {Stage::kQueueing, kTheDevice, "queueing"},
                            {Stage::kBlocked, kTheDevice, "blocked-by-prompt"},
                            {Stage::kOutside, kUnneededWork, "outside-the-model"},
                            {Stage::kText, kUnneededWork, ""},
                            {Stage::kChoosing, kUnneededWork, "slow-sampling"}});
  const Summary& summary = books.summary;
  for (const auto& [stage, loses, finding] : kSpare) {
    const double ms = summary.account.stages[stage];
    const auto is_own = [wanted = stage](const std::string& phase) {
      return stage_of(phase) == wanted;
    };
    std::string counts;
    for (const PhaseTotal& phase : summary.totals.phases) {
      if (is_own(phase.name) && phase.count > 3 && stage != Stage::kChoosing &&
          phase.total_ms > ms / 4)
        counts += fmt::format(
            ", with {} calls of {}{}", phase.count, phase.name,
            phase.tokens > phase.count ? fmt::format(" for {} tokens", phase.tokens) : "");
    }
    const char* name = kStageNames.at(static_cast<std::size_t>(stage));
    // Every run has to load its model, and a short one does little else.
    const bool is_usual =
        stage == Stage::kLoading && (ms < 2000 || ms < summary.account.stages.total_ms() / 2);
    list.push_back({loses,
                    name,
                    fmt::format("{} is {}{}.{}", time_text(ms), name, counts,
                                functions_behind(books, ms, is_own)),
                    ms,
                    0,
                    is_usual,
                    {finding}});
    if (stage == Stage::kLoading)
      list.back().explained_by = {finding, "weights-paging", "oversized-context"};
  }
}

struct OpGroup {
  double ms = 0;
  Roofline roofline;
  engines::OpTraits traits;
  std::map<engines::Part, double> parts_ms;

  double efficiency() const { return roofline.limit_ms.value_or(0) / ms; }
};

// The device's peak is out of any engine's reach. So an op is unusual only if it is far further
// from it than this run's multiplications are, or if it does none of the model's arithmetic.
void add_slow_ops(const Books& books, List& list) {
  std::map<std::tuple<std::string, std::string, std::string>, OpGroup> groups;
  for (const auto& [key, sum] : books.sums) {
    const trace::Kernel& kernel = books.defined[key.second];
    const std::string& op = books.defined[kernel.op];
    if (!key.first.phase || !about_phase(*key.first.phase).makes_output || op.empty() ||
        sum.is_queueing || kernel.opaque)
      continue;
    const bool multiplies = engines::is_multiplication(kernel, books.defined);
    const auto cost = multiplies ? engines::cost_of(kernel, 0, books.defined) : std::nullopt;
    // Attention's second input is the keys.
    const bool has_cache = engines::traits_of(op).is_fused_attention && kernel.inputs.size() > 1;
    const trace::StringId type = cost        ? cost->weight_type
                                 : has_cache ? kernel.inputs[1].type
                                             : trace::StringId{};
    OpGroup& group = groups[{*key.first.phase, op, books.defined[type]}];
    group.ms += sum.total_ms;
    group.roofline.add(sum.roofline);
    group.traits = engines::traits_of(op);
    group.traits.multiplies = multiplies;
    group.parts_ms[sum.part] += sum.total_ms;
  }
  double best = 0;
  bool has_multiplications = false;
  for (const auto& [key, group] : groups) {
    if (group.traits.multiplies && group.ms > 0) best = std::max(best, group.efficiency());
    has_multiplications |= group.traits.multiplies;
  }
  for (const auto& [key, group] : groups) {
    const auto& [phase, op, type] = key;
    const auto main = std::ranges::max_element(group.parts_ms, {},
                                               [](const auto& entry) { return entry.second; });
    const bool is_arithmetic = group.traits.multiplies || group.traits.attends ||
                               main->first == engines::Part::kStateSpace ||
                               main->first == engines::Part::kEncoder;
    const std::optional<double> limit_ms = group.roofline.limit_ms;
    if (!(group.ms > 0) || (!limit_ms && (is_arithmetic || !has_multiplications))) continue;
    const std::string where = main->first != engines::Part::kOther
                                  ? fmt::format(", mostly in {}", name_of(main->first))
                                  : "";
    const std::string name = type.empty() ? op : fmt::format("{} on {}", op, type);
    list.push_back({kSpeed, fmt::format("{} in {}", name, phase),
                    fmt::format("{} takes {} of {}{}{}", name, time_text(group.ms), phase, where,
                                limit_ms ? fmt::format(". At the device's peak it would take {}.",
                                                       time_text(*limit_ms))
                                         : ", and does none of the model's multiplications."),
                    group.ms - limit_ms.value_or(0), 0,
                    is_arithmetic && group.efficiency() > best / 8});
    if (group.traits.attends && phase == kPrefill)
      list.back().explained_by = {"long-prompts", "slow-data-type"};
  }
}

void add_host_work(const Books& books, List& list) {
  for (const PhaseTotal& phase : books.summary.totals.phases) {
    if (phase.timed_count == 0 || !about_phase(phase.name).makes_output ||
        phase.split.kernels_ms <= 0)
      continue;
    const double ms = phase.split.host_ms + phase.split.device_idle_ms;
    list.push_back(
        {kSpeed,
         "time between the ops of " + phase.name,
         fmt::format("For {} of {}'s {}, no op runs.{}", time_text(ms), phase.name,
                     time_text(phase.total_ms),
                     functions_behind(books, ms,
                                      [&](const std::string& name) { return name == phase.name; })),
         ms,
         0,
         ms < phase.total_ms / 2,
         {"gpu-idle"}});
  }
}

void add_contention(const Books& books, List& list) {
  std::vector<Interval> times;
  for (const Phase* phase : books.phases) {
    if (phase->is_evaluation()) times.push_back(phase->time);
  }
  const Contention contention(books.sensors.over(std::move(times)));
  const std::string names = contention.names();
  list.push_back(
      {kTheDevice,
       "waiting for a core",
       fmt::format("A thread of the engine had no core for {}{}.", time_text(contention.queued_ms),
                   names.empty() ? "" : ", while " + names + " ran"),
       contention.queued_ms,
       0,
       false,
       {"competing-load", "oversubscribed"}});
}

}  // namespace

std::vector<Avoidable> find_avoidable(const Books& books) {
  constexpr std::size_t kMaxListed = 8;
  const double wait_ms = books.summary.account.stages.total_ms();
  List list;
  for (const auto add :
       {add_stages, add_unneeded_work, add_slow_ops, add_host_work, add_contention})
    add(books, list);
  std::erase_if(
      list, [&](const Avoidable& share) { return !(wait_ms > 0 && share.ms >= wait_ms / 100); });
  std::ranges::stable_sort(list, std::greater(), &Avoidable::ms);
  list.resize(std::min(list.size(), kMaxListed));
  for (Avoidable& share : list) share.percent = std::min(100.0, 100 * share.ms / wait_ms);
  return list;
}

}  // namespace lmprof::analysis
