// The sums over the phases, kernels and sensors of a run, or of one of its segments.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "analysis/intervals.h"
#include "analysis/phase_names.h"
#include "engines/parts.h"

namespace lmprof::analysis {

// The name of the step of a phase in which a driver compiles.
inline constexpr char kGpuBuilds[] = "GPU builds";
// The steps of speculative decoding.
inline constexpr char kDrafting[] = "drafting";
inline constexpr char kVerifying[] = "verifying";

// The device of all work on the host.
inline constexpr char kHost[] = "CPU";

// A property's value or a table's cell. std::monostate means unknown.
using Value = std::variant<std::monostate, std::string, std::int64_t, double>;
// By keys such as "settings.threads".
using Properties = std::map<std::string, Value>;

inline std::optional<std::int64_t> number_of(const Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  const auto* number =
      found != properties.end() ? std::get_if<std::int64_t>(&found->second) : nullptr;
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

// Empty if the property is missing, or is a number.
inline std::string text_of(const Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  const auto* text = found != properties.end() ? std::get_if<std::string>(&found->second) : nullptr;
  return text != nullptr ? *text : std::string();
}

// Converts with saturation. A plain cast is undefined for the values that a damaged trace can hold.
inline std::int64_t whole_number(double value) {
  constexpr double kLargest = 9e18;
  return std::isnan(value) ? 0 : static_cast<std::int64_t>(std::clamp(value, -kLargest, kLargest));
}

// Where a phase's time went. The first five fields add up to the whole.
struct TimeSplit {
  double kernels_ms = 0;
  double transfers_ms = 0;
  double device_idle_ms = 0;
  double host_ms = 0;
  double unobserved_ms = 0;
  double overlap_ms = 0;  // kernel time beyond kernels_ms, because kernels ran side by side

  bool operator==(const TimeSplit&) const = default;
  void add(const TimeSplit& other, double share = 1) {
    kernels_ms += other.kernels_ms * share;
    transfers_ms += other.transfers_ms * share;
    device_idle_ms += other.device_idle_ms * share;
    host_ms += other.host_ms * share;
    unobserved_ms += other.unobserved_ms * share;
    overlap_ms += other.overlap_ms * share;
  }
};

struct NamedTotal {
  std::string name;
  std::uint64_t count = 0;
  double total_ms = 0;
  std::uint64_t bytes = 0;   // of a transfer
  bool lacks_sizes = false;  // so that `bytes` is only a part

  std::optional<std::uint64_t> known_bytes() const {
    return lacks_sizes || (count > 0 && bytes == 0) ? std::nullopt : std::optional(bytes);
  }
};

struct MarkerTotal {
  std::string name;
  std::string domain;
  std::uint64_t count = 0;
  double total_ms = 0;
};

// The peak bandwidth and arithmetic rates of a given number of cores, on a model of a given size.
struct Roof {
  std::int64_t cores = 0;
  double gb_per_second = 0;
  double float_gflops = 0;
  double int8_gops = 0;  // the roof of quantised multiplications

  void raise_to(const Roof& other) {
    *this = {std::max(cores, other.cores), std::max(gb_per_second, other.gb_per_second),
             std::max(float_gflops, other.float_gflops), std::max(int8_gops, other.int8_gops)};
  }
};

// What kernels had to do, by their shapes, and the least time that this device needs for
// it.
struct Roofline {
  double flops = 0;
  double bytes = 0;           // read and written
  double streamed_bytes = 0;  // of those, weights and the KV cache
  double counted_ms = 0;      // the time of the kernels that these cover
  std::optional<double> limit_ms;
  double memory_limit_ms = 0;  // the part of limit_ms that memory sets, and not arithmetic
  Roof roof;                   // that limit_ms is based on; the highest, if there were several
  // The time in which a GPU's memory gives `streamed_bytes`. It counts for a phase even where it is
  // no limit for these kernels alone. NaN if it is unknown, or arithmetic may take longer.
  double gpu_reading_ms = 0;

  void add(const Roofline& more) {
    const bool lacks_limit = (is_known() && !limit_ms) || (more.is_known() && !more.limit_ms);
    flops += more.flops;
    bytes += more.bytes;
    streamed_bytes += more.streamed_bytes;
    counted_ms += more.counted_ms;
    if (more.limit_ms) limit_ms = limit_ms.value_or(0) + *more.limit_ms;
    memory_limit_ms += more.memory_limit_ms;
    roof.raise_to(more.roof);
    gpu_reading_ms += more.gpu_reading_ms;
    if (lacks_limit) *this = {flops, bytes, streamed_bytes, counted_ms, {}, 0, {}, gpu_reading_ms};
  }
  bool is_known() const { return counted_ms > 0; }
  double gflops_per_second() const { return flops / counted_ms / 1e6; }
  double gigabytes_per_second() const { return bytes / counted_ms / 1e6; }
  std::optional<double> percent_of_limit() const {
    return limit_ms && is_known() ? std::optional(100 * *limit_ms / counted_ms) : std::nullopt;
  }
  bool is_memory_bound() const { return memory_limit_ms > limit_ms.value_or(0) / 2; }
};

struct Peaks {
  double memory_gb_per_second = 0;
  double float_gflops = 0;
  double int8_gops = 0;
  // The GB/s at which a working set is read repeatedly, by its size in bytes. Empty in traces of
  // lmprof 0.1.
  std::map<std::int64_t, double> streaming;
};

// What the device's usable cores reach together.
struct Limits : Peaks {
  std::optional<double> cache_bytes;  // in place of `streaming`: the most that the cache saves
  std::int64_t cores = 0;
  std::optional<Peaks> one_core;  // the fastest core alone, if there are several
};

struct PhaseTotal {
  std::string name;
  std::uint64_t count = 0;
  std::uint64_t tokens = 0;  // zero if any are unknown
  bool tokens_unknown = false;
  std::uint64_t evaluated_tokens = 0;  // with rejected drafts, and tokens that were evaluated again
  std::uint64_t timed_count = 0;       // of `count`, those whose ops were timed
  double total_ms = 0;
  std::optional<double> tokens_per_second;
  std::optional<double> energy_j;  // only if all of the phase was measured
  std::optional<double> energy_per_token_j;
  std::optional<double> idle_energy_j;  // the part that the device would have used anyway
  bool estimated = false;               // includes a share of batches that mixed phases
  // Whether any of its ops were seen to run there.
  bool uses_gpu = false;
  bool uses_blas = false;
  TimeSplit split;
  std::vector<NamedTotal> steps;       // longest first
  std::vector<NamedTotal> unobserved;  // by reason
  Roofline roofline;                   // of its kernels on the CPU
  Roofline gpu_roofline;
  std::optional<double> best_tokens_per_second;  // if every kernel ran at its limit

  std::optional<std::uint64_t> known_tokens() const {
    return tokens_unknown ? std::nullopt : std::optional(tokens);
  }
};

struct ThreadTime {
  double work_ms = 0;  // includes the waits where they are unknown
  std::optional<double> wait_ms;
};

struct Shape {
  std::string type;
  std::vector<std::uint64_t> dims;
};

struct KernelTotal {
  std::string name;
  std::optional<std::string> op;
  std::optional<std::string> node;  // that a device's kernel works on
  std::optional<std::string> phase;
  std::optional<std::int32_t> layer;
  std::string device;
  std::string backend;
  std::optional<engines::Part> part;  // none if it serves several
  bool opaque = false;
  // It only queued work for a GPU whose own kernels are listed too, so it has no share of its
  // phase.
  bool is_queueing = false;
  std::uint64_t count = 0;
  double total_ms = 0;
  std::vector<ThreadTime> threads;  // by their number in the engine's pool

  // Shapes change with batch size and context depth. These are of the variant that took longest.
  std::optional<Shape> output;
  std::vector<Shape> inputs;
  std::vector<std::uint64_t> global_size;
  std::vector<std::uint64_t> local_size;
  std::string shapes_text;
  std::size_t shape_variants = 0;
  Roofline roofline;
};

// The kernels of one op on one back end in one phase.
struct OpTotal {
  std::string op;
  std::string backend;
  std::optional<std::string> phase;
  bool opaque = false;
  bool is_queueing = false;
  std::uint64_t count = 0;
  double total_ms = 0;
  std::optional<double> percent;  // of the phase; outside phases, of all kernels there
  std::optional<double> ms_per_token;
  Roofline roofline;
  std::optional<std::string> routine;  // the function that most of its samples fell into
};

// The kernels of one part of the model in one phase.
struct PartTotal {
  engines::Part part{};
  std::optional<std::string> phase;
  std::uint64_t count = 0;
  double total_ms = 0;
  std::optional<double> percent;  // of the phase
  double percent_of_ops = 0;
  std::optional<double> ms_per_token;
};

// How often one expert ran, in the timed steps of one token.
struct ExpertTotal {
  int segment = 0;
  std::int32_t layer = 0;
  std::size_t expert = 0;
  std::uint64_t runs = 0;
  std::uint64_t steps = 0;
  double bytes = 0;  // of weights, read in all its runs
};

struct Percentiles {
  std::size_t count = 0;
  double p50_ms = 0;
  double p95_ms = 0;
  double p99_ms = 0;
};

struct BatchTotal {
  std::uint64_t tokens = 0;
  double total_ms = 0;
  double unobserved_ms = 0;
  TimeSplit split;
  std::uint64_t steps = 0;
  std::uint64_t timed_steps = 0;  // the figures of its ops are scaled up from these
};

// Counts of the draft tokens of speculative decoding.
struct Drafts {
  std::uint64_t offered = 0;
  std::uint64_t accepted = 0;
};

struct Delays {
  std::uint64_t count = 0;
  double mean_ms = 0;
  double min_ms = 0;
  double max_ms = 0;
};

// What one phase had one GPU do.
struct GpuUse {
  std::string device;
  std::optional<std::string> phase;
  std::uint64_t kernels = 0;
  double busy_ms = 0;
  // The rest of the phase. In a trace without phases, the rest of the time from the first work to
  // the last.
  std::optional<double> idle_ms;
  Delays launch_delay;  // from a kernel's launch to its start
  NamedTotal transfers;
};

struct TransferTotal {
  NamedTotal total;
  std::optional<std::string> phase;
  std::string device;
};

struct Placement {
  std::int32_t first_layer = 0;
  std::int32_t last_layer = 0;
  std::vector<std::string> devices;
};

struct Gpu {
  std::string name;
  // How far its work may lie from where the timeline has it. Empty if its driver alone placed it.
  std::optional<double> clock_error_ms;
  std::optional<Peaks> peaks;    // of its memory alone
  bool states_its_peak = false;  // else lmprof measured it
};

// What one counter did in one phase, or in the whole recording.
struct SensorTotal {
  std::string subject;
  std::string quantity;
  std::string unit;
  std::optional<std::string> phase;
  std::optional<double> total;  // of a cumulative counter
  std::optional<double> mean;   // of a level

  // The range of a level, or the lower and upper bounds on a cumulative counter's total.
  std::optional<double> min;
  std::optional<double> max;
};

struct Energy {
  std::vector<std::string> rails;  // whose power was added up
  double step_ms = 0;
  std::optional<double> idle_w;
  std::optional<double> total_j;  // from the command's start to its end
};

// The peak of each kind of memory.
struct Memory {
  std::optional<double> peak_bytes;  // resident, in the largest process
  std::optional<double> weights_bytes;
  std::optional<double> kv_cache_bytes;
  std::optional<double> compute_bytes;
};

// The totals of one segment, or of all segments together.
struct Totals {
  std::vector<PhaseTotal> phases;    // in the order of a token's life
  std::vector<KernelTotal> kernels;  // longest first, as are ops
  std::vector<OpTotal> ops;
  std::vector<PartTotal> parts;
  std::vector<GpuUse> gpu_use;
  std::vector<TransferTotal> transfers;
  std::vector<Placement> placement;
  std::vector<SensorTotal> sensors;
  std::map<std::string, BatchTotal> by_kernel_phase;  // with mixed batches kept whole
  std::optional<Percentiles> first_token;
  std::optional<Percentiles> token_latency;
  std::optional<double> generated_per_second;  // in one sequence: the mean latency's inverse
  Drafts drafts;

  bool is_empty() const { return phases.empty() && kernels.empty() && transfers.empty(); }
  const PhaseTotal* phase(const std::string& name) const {
    for (const PhaseTotal& total : phases) {
      if (total.name == name) return &total;
    }
    return nullptr;
  }
};

// The part of a run that one model did in one engine context.
struct Segment {
  int number = 0;  // from 1; 0, which comes last, holds what belongs to no context
  Properties properties;
  bool is_helper = false;  // only its loading is here; the rest is in the segment it serves
  std::optional<std::int32_t> start_depth;  // the smallest at which it decoded
  Totals totals;
};

}  // namespace lmprof::analysis
