// Converts LM-Meter's kernel log: lines such as these, after any prefix and among any other lines.
//   [OpenCL-Kernel] NAME queue=0x1 global=(8,1,1) local=(4,1,1) cpu_enqueue=N gpu_queued=N ...
//   [OpenCL-Data] NAME queue=0x1 bytes=64 cpu_enqueue=N gpu_queued=N gpu_submit=N gpu_start=N
//   gpu_end=N
// cpu_enqueue is on another clock than the rest, and goes unused.
#include "import/traces/formats.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

// Empty if the line lacks the key.
std::string_view word_after(std::string_view line, std::string_view key) {
  const std::size_t found = line.find(key);
  if (found == std::string_view::npos) return {};
  line.remove_prefix(found + key.size());
  return line.substr(0, line.find_first_of(" \t\""));
}

// Returns whether the line is one of LM-Meter's.
bool convert_line(std::string_view line, Conversion& out) {
  const std::string_view kernel = word_after(line, "[OpenCL-Kernel] ");
  const std::string_view name = kernel.empty() ? word_after(line, "[OpenCL-Data] ") : kernel;
  if (name.empty()) return false;
  const auto number = [&](std::string_view key) {
    return whole_number(word_after(line, key)).value_or(0);
  };
  const std::int64_t start = number(" gpu_start=");
  const std::int64_t end = number(" gpu_end=");
  if (start == 0 || end < start) {
    out.lose("log line(s) cut short or without the GPU's times");
    return true;
  }
  const auto ns_before_start = [&](std::int64_t time) {
    return static_cast<trace::Ticks>(time > 0 && time <= start ? start - time : 0);
  };
  const trace::StringId gpu = out.name("GPU");
  const std::int64_t queued = number(" gpu_queued=");
  Work work{.kind = kernel.empty() ? Work::Kind::kCopy : Work::Kind::kKernel,
            .range = {out.queue(gpu, out.name(word_after(line, " queue="))), out.name(name), start,
                      end - start},
            .bytes = static_cast<std::uint64_t>(number(" bytes=")),
            .queued_before = ns_before_start(queued),
            .submitted_before = ns_before_start(number(" gpu_submit="))};
  if (work.queued_before > 0) {
    work.launch =
        out.add_launch({out.thread("LM-Meter", "host"), out.name("enqueue"), queued, 0}, 0);
  }
  if (!kernel.empty()) {
    work.kernel = out.kernel({.name = work.range.name,
                              .device = gpu,
                              .backend = out.name("OpenCL"),
                              .global_size = numbers_in(word_after(line, " global=")),
                              .local_size = numbers_in(word_after(line, " local="))});
  }
  out.add_work(work);
  return true;
}

}  // namespace

bool convert_lm_meter_log(InputFile& input, Conversion& conversion) {
  bool has_lines = false;
  while (const std::optional<std::string_view> line = input.next_line())
    has_lines = convert_line(*line, conversion) || has_lines;
  if (!has_lines) return false;
  conversion.set_source("LM-Meter");
  conversion.finish(input.is_cut());
  return true;
}

}  // namespace lmprof::import
