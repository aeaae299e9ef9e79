#include "analysis/tables.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "analysis/totals/kernel_totals.h"

namespace lmprof::analysis {
namespace {

using enum ColumnKind;
using Row = std::vector<Value>;

template <class Number>
std::optional<Number> unless_zero(Number number) {
  return number != 0 ? std::optional(number) : std::nullopt;
}

std::vector<Column> with_segment_and_phase(std::vector<Column> columns) {
  columns.insert(columns.begin(), {{"segment", "Segment", kInteger}, {"phase", "Phase"}});
  return columns;
}

// Rows for each segment's phases in turn, each phase's in the order they were given.
void sort_by_phase(Table& table) {
  const auto rank = [](const Row& cells) {
    constexpr std::array<std::string_view, 3> kFirst = {kDecode, kMixed, kPrefill};
    const auto* phase = std::get_if<std::string>(&cells[1]);
    const auto place = std::find(kFirst.begin(), kFirst.end(), phase != nullptr ? *phase : "");
    return std::tuple<const Value&, std::ptrdiff_t, const Value&>(cells[0], place - kFirst.begin(),
                                                                  cells[1]);
  };
  std::stable_sort(table.rows.begin(), table.rows.end(),
                   [&](const Row& left, const Row& right) { return rank(left) < rank(right); });
}

// Adds up kernels that agree in `key_of`, which gives the cells for `key_columns`.
template <class KeyOf>
Table group_kernels(const Summary& summary, std::vector<Column> key_columns, bool longest_first,
                    KeyOf key_of) {
  Table table{with_segment_and_phase(std::move(key_columns))};
  table.columns.insert(table.columns.end(), {{"count", "Count", kInteger},
                                             {"total_ms", "Total ms", kMilliseconds},
                                             {"ms_per_token", "ms/token", kMilliseconds},
                                             {"percent", "Of phase", kPercent},
                                             {"queueing", "Queueing"},
                                             {"timed_steps", "From steps", kInteger}});
  for (const Segment& segment : summary.segments) {
    using Key = std::tuple<std::optional<std::string>, Row, bool>;
    std::map<Key, NamedTotal> sums;
    for (const KernelTotal& kernel : segment.totals.kernels) {
      NamedTotal& sum = sums[{kernel.phase, key_of(kernel), kernel.is_queueing}];
      sum.count += kernel.count;
      sum.total_ms += kernel.total_ms;
    }
    std::vector<std::pair<Key, NamedTotal>> groups(sums.begin(), sums.end());
    if (longest_first) {
      std::stable_sort(groups.begin(), groups.end(), [](const auto& left, const auto& right) {
        return left.second.total_ms > right.second.total_ms;
      });
    }
    for (const auto& [key, sum] : groups) {
      const auto& [phase, key_cells, is_queueing] = key;
      Row cells = row(segment.number, phase);
      cells.insert(cells.end(), key_cells.begin(), key_cells.end());
      PhaseShare share = share_of_phase(segment.totals, phase, sum.total_ms);
      if (is_queueing) share.percent.reset();
      const Row figures = row(sum.count, sum.total_ms, share.ms_per_token, share.percent,
                              is_queueing ? std::optional<std::string>("yes") : std::nullopt,
                              timed_steps_of(segment.totals, phase));
      cells.insert(cells.end(), figures.begin(), figures.end());
      table.rows.push_back(std::move(cells));
    }
  }
  sort_by_phase(table);
  return table;
}

Table by_op(const Summary& summary) {
  return group_kernels(summary, {{"op", "Op"}, {"backend", "Back end"}}, true,
                       [](const KernelTotal& kernel) {
                         return row(kernel.op.value_or(kernel.name), kernel.backend);
                       });
}

Table by_kernel(const Summary& summary) {
  Table table = group_kernels(summary,
                              {{"name", "Kernel"},
                               {"node", "Node"},
                               {"layer", "Layer", kInteger},
                               {"op", "Op"},
                               {"device", "Device"},
                               {"backend", "Back end"},
                               {"shapes", "Shapes"}},
                              true, [](const KernelTotal& kernel) {
                                return row(kernel.name, kernel.node, kernel.layer, kernel.op,
                                           kernel.device, kernel.backend, kernel.shapes_text);
                              });
  // The widest column reads best last.
  constexpr int kShapes = 8;
  const auto move_last = [](auto& cells) {
    std::rotate(cells.begin() + kShapes, cells.begin() + kShapes + 1, cells.end());
  };
  move_last(table.columns);
  std::for_each(table.rows.begin(), table.rows.end(), move_last);
  return table;
}

Table by_layer(const Summary& summary) {
  return group_kernels(summary, {{"layer", "Layer", kInteger}, {"device", "Device"}}, false,
                       [](const KernelTotal& kernel) { return row(kernel.layer, kernel.device); });
}

Table by_backend(const Summary& summary) {
  return group_kernels(
      summary, {{"backend", "Back end"}, {"device", "Device"}}, true,
      [](const KernelTotal& kernel) { return row(kernel.backend, kernel.device); });
}

Table by_thread(const Summary& summary) {
  Table table{with_segment_and_phase({{"backend", "Back end"},
                                      {"thread", "Thread", kInteger},
                                      {"work_ms", "Work ms", kMilliseconds},
                                      {"wait_ms", "Barrier wait ms", kMilliseconds},
                                      {"wait_percent", "Waiting", kPercent}})};
  for (const Segment& segment : summary.segments) {
    std::map<std::pair<std::optional<std::string>, std::string>, std::vector<ThreadTime>> sums;
    for (const KernelTotal& kernel : segment.totals.kernels) {
      add_thread_times(sums[{kernel.phase, kernel.backend}], kernel.threads);
    }
    for (const auto& [key, threads] : sums) {
      for (std::size_t thread = 0; thread < threads.size(); ++thread) {
        const auto& [work_ms, wait_ms] = threads[thread];
        std::optional<double> percent;
        if (wait_ms && work_ms + *wait_ms > 0) percent = 100 * *wait_ms / (work_ms + *wait_ms);
        table.rows.push_back(
            row(segment.number, key.first, key.second, thread, work_ms, wait_ms, percent));
      }
    }
  }
  sort_by_phase(table);
  return table;
}

Table by_token(const Summary& summary) {
  Table table{with_segment_and_phase({{"token", "Token", kInteger},
                                      {"sequence", "Sequence", kInteger},
                                      {"depth", "Depth", kInteger},
                                      {"end_ms", "Done at ms", kMilliseconds},
                                      {"latency_ms", "Latency ms", kMilliseconds},
                                      {"evaluation_ms", "Evaluation ms", kMilliseconds},
                                      {"sampling_ms", "Sampling ms", kMilliseconds},
                                      {"energy_j", "Joules", kNumber},
                                      {"cpu_mhz", "CPU MHz", kNumber},
                                      {"gpu_mhz", "GPU MHz", kNumber},
                                      {"temperature_c", "Celsius", kNumber}})};
  for (const TokenRow& token : summary.tokens) {
    table.rows.push_back(row(token.segment, std::string(token.is_first ? kPrefill : kDecode),
                             token.token, token.sequence, token.depth, token.end_ms,
                             token.latency_ms, token.evaluation_ms, token.sampling_ms,
                             token.energy_j, token.cpu_mhz, token.gpu_mhz, token.temperature_c));
  }
  return table;
}

void append_split(Table& table, const std::vector<TimeSplit>& splits) {
  table.columns.insert(table.columns.end(), {{"kernels_ms", "Kernels", kMilliseconds},
                                             {"transfers_ms", "Transfers", kMilliseconds},
                                             {"device_idle_ms", "Device idle", kMilliseconds},
                                             {"host_ms", "Host work", kMilliseconds},
                                             {"unobserved_ms", "Unobserved", kMilliseconds}});
  for (std::size_t index = 0; index < splits.size(); ++index) {
    const TimeSplit& split = splits[index];
    const Row parts = row(split.kernels_ms, split.transfers_ms, split.device_idle_ms, split.host_ms,
                          split.unobserved_ms);
    table.rows[index].insert(table.rows[index].end(), parts.begin(), parts.end());
  }
}

Table by_batch(const Summary& summary) {
  Table table{with_segment_and_phase({{"begin_ms", "Start ms", kMilliseconds},
                                      {"tokens", "Tokens", kInteger},
                                      {"sequences", "Sequences", kInteger},
                                      {"depth", "Depth", kInteger},
                                      {"total_ms", "Total ms", kMilliseconds}})};
  std::vector<TimeSplit> splits;
  for (const BatchRow& batch : summary.batches) {
    table.rows.push_back(row(batch.segment, batch.phase, batch.begin_ms, batch.tokens,
                             batch.sequences, batch.depth, batch.total_ms));
    splits.push_back(batch.split);
  }
  append_split(table, splits);
  return table;
}

Table by_phase(const Summary& summary) {
  Table table{with_segment_and_phase({{"count", "Count", kInteger},
                                      {"tokens", "Tokens", kInteger},
                                      {"total_ms", "Total ms", kMilliseconds}})};
  std::vector<TimeSplit> splits;
  Row energies;
  for (const Segment& segment : summary.segments) {
    for (const PhaseTotal& phase : segment.totals.phases) {
      table.rows.push_back(
          row(segment.number, phase.name, phase.count, phase.known_tokens(), phase.total_ms));
      splits.push_back(phase.split);
      energies.push_back(cell(phase.energy_j));
    }
  }
  append_split(table, splits);
  table.columns.push_back({"energy_j", "Joules", kNumber});
  for (std::size_t index = 0; index < energies.size(); ++index)
    table.rows[index].push_back(energies[index]);
  return table;
}

Table by_gpu(const Summary& summary) {
  Table table{with_segment_and_phase({{"device", "Device"},
                                      {"kernels", "Kernels", kInteger},
                                      {"busy_ms", "Busy ms", kMilliseconds},
                                      {"idle_ms", "Idle ms", kMilliseconds},
                                      {"launch_delay_ms", "Launch delay ms", kMilliseconds},
                                      {"transfers", "Copies", kInteger},
                                      {"transfer_bytes", "Copied", kBytes}})};
  for (const Segment& segment : summary.segments) {
    for (const GpuUse& use : segment.totals.gpu_use) {
      const auto delay =
          use.launch_delay.count > 0 ? std::optional(use.launch_delay.mean_ms) : std::nullopt;
      table.rows.push_back(row(segment.number, use.phase, use.device, use.kernels, use.busy_ms,
                               use.idle_ms, delay, use.transfers.count,
                               use.transfers.known_bytes()));
    }
  }
  sort_by_phase(table);
  return table;
}

Table by_transfer(const Summary& summary) {
  Table table{with_segment_and_phase({{"name", "Transfer"},
                                      {"device", "Device"},
                                      {"count", "Count", kInteger},
                                      {"bytes", "Size", kBytes},
                                      {"total_ms", "Total ms", kMilliseconds}})};
  for (const Segment& segment : summary.segments) {
    for (const auto& [total, phase, device] : segment.totals.transfers) {
      table.rows.push_back(row(segment.number, phase, total.name, device, total.count,
                               total.known_bytes(), total.total_ms));
    }
  }
  sort_by_phase(table);
  return table;
}

Table by_sensor(const Summary& summary) {
  Table table{with_segment_and_phase({{"quantity", "Quantity"},
                                      {"subject", "Of"},
                                      {"unit", "Unit"},
                                      {"total", "Total", kNumber},
                                      {"mean", "Mean", kNumber},
                                      {"min", "Min", kNumber},
                                      {"max", "Max", kNumber}})};
  const auto add = [&](std::optional<int> segment, std::vector<SensorTotal> sensors) {
    std::stable_sort(sensors.begin(), sensors.end(),
                     [](const SensorTotal& left, const SensorTotal& right) {
                       return left.quantity < right.quantity;
                     });
    for (const auto& [subject, quantity, unit, phase, total, mean, min, max] : sensors) {
      table.rows.push_back(row(segment, phase, quantity, subject, unit, total, mean, min, max));
    }
  };
  for (const Segment& segment : summary.segments) add(segment.number, segment.totals.sensors);
  sort_by_phase(table);
  if (!summary.is_filtered) add(std::nullopt, summary.sensors);
  return table;
}

Table by_request(const Summary& summary) {
  Table table{{{"segment", "Segment", kInteger},
               {"request", "Request", kInteger},
               {"sequence", "Slot", kInteger},
               {"begin_ms", "Start ms", kMilliseconds},
               {"queued_ms", "Queued", kMilliseconds},
               {"reused_tokens", "Reused", kInteger},
               {"prompt_tokens", "Prompt", kInteger},
               {"generated_tokens", "Generated", kInteger},
               {"first_token_ms", "First token", kMilliseconds},
               {"total_ms", "Total ms", kMilliseconds},
               {"prefill_ms", "Own prefill", kMilliseconds},
               {"decode_ms", "Own decode", kMilliseconds},
               {"sampling_ms", "Sampling", kMilliseconds},
               {"prefill_j", "Prefill J", kRate},
               {"generation_j", "Generation J", kRate},
               {"encode_ms", "Encoding", kMilliseconds},
               {"drafts", "Drafts", kInteger},
               {"accepted_drafts", "Accepted", kInteger}}};
  for (const RequestRow& request : summary.requests) {
    table.rows.push_back(
        row(request.segment, table.rows.size(), request.sequence, request.begin_ms,
            request.queued_ms, request.reused_tokens, request.prompt_tokens,
            request.generated_tokens, request.first_token_ms, request.total_ms, request.prefill_ms,
            request.decode_ms, request.sampling_ms, request.prefill_j, request.generation_j,
            unless_zero(request.encode_ms), unless_zero(request.drafts.offered),
            request.drafts.offered > 0 ? std::optional(request.drafts.accepted) : std::nullopt));
  }
  return table;
}

Table by_roofline(const Summary& summary) {
  Table table{with_segment_and_phase({{"op", "Op"},
                                      {"backend", "Back end"},
                                      {"total_ms", "Total ms", kMilliseconds},
                                      {"gflops_per_second", "GFLOP/s", kRate},
                                      {"gigabytes_per_second", "GB/s", kRate},
                                      {"percent_of_limit", "Of limit", kPercent},
                                      {"bound", "Set by"}})};
  for (const Segment& segment : summary.segments) {
    for (const OpTotal& op : segment.totals.ops) {
      const Demand& demand = op.demand;
      if (!demand.is_known()) continue;
      const std::string bound = demand.limit_ms.value_or(0) == 0 ? ""
                                : demand.is_memory_bound()       ? "memory"
                                                                 : "arithmetic";
      table.rows.push_back(row(segment.number, op.phase, op.op, op.backend, op.total_ms,
                               demand.gflops_per_second(), demand.gigabytes_per_second(),
                               demand.percent_of_limit(), bound));
    }
  }
  sort_by_phase(table);
  return table;
}

Table by_marker(const Summary& summary) {
  Table table{
      {{"name", "Marker"}, {"count", "Count", kInteger}, {"total_ms", "Total ms", kMilliseconds}}};
  const bool has_domains = std::ranges::any_of(
      summary.markers, [](const MarkerTotal& marker) { return !marker.domain.empty(); });
  if (has_domains) table.columns.push_back({"domain", "Domain"});
  for (const MarkerTotal& marker : summary.markers) {
    table.rows.push_back(row(marker.name, marker.count, marker.total_ms));
    if (has_domains) table.rows.back().push_back(cell(marker.domain));
  }
  return table;
}

struct Grouping {
  std::string_view name;
  Table (*make)(const Summary&);
};

constexpr std::array<Grouping, 14> kGroupings = {{{"op", by_op},
                                                  {"kernel", by_kernel},
                                                  {"layer", by_layer},
                                                  {"backend", by_backend},
                                                  {"thread", by_thread},
                                                  {"token", by_token},
                                                  {"batch", by_batch},
                                                  {"marker", by_marker},
                                                  {"request", by_request},
                                                  {"roofline", by_roofline},
                                                  {"phase", by_phase},
                                                  {"gpu", by_gpu},
                                                  {"transfer", by_transfer},
                                                  {"sensor", by_sensor}}};

}  // namespace

std::vector<std::string> grouping_names() {
  std::vector<std::string> names;
  names.reserve(kGroupings.size());
  for (const Grouping& grouping : kGroupings) names.emplace_back(grouping.name);
  return names;
}

Table table_by(std::string_view grouping, const Summary& summary) {
  for (const Grouping& candidate : kGroupings) {
    if (candidate.name == grouping) return candidate.make(summary);
  }
  throw std::invalid_argument("no grouping by " + std::string(grouping));
}

}  // namespace lmprof::analysis
