// Turns the events of ExecuTorch's ETDump into kernels, markers and the load.
#include "import/traces/etdump.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "import/errors.h"
#include "import/traces/formats.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

constexpr std::string_view kOperatorCall = "OPERATOR_CALL";
constexpr std::string_view kDelegateCall = "DELEGATE_CALL";
constexpr std::string_view kLoadMethod = "Program::load_method";

// XNNPACK's events are named as in "Fully Connected (NC, F32) GEMM #2". Empty for any other name.
std::string_view xnnpack_operator_in(std::string_view name) {
  const std::size_t number = name.rfind(" #");
  return number != std::string_view::npos && whole_number(name.substr(number + 2))
             ? name.substr(0, number)
             : "";
}

bool are_xnnpack_ops(std::span<const DumpedEvent> inside, const DumpedEvent& call) {
  return !inside.empty() && inside.front().begin >= call.begin &&
         inside.front().begin <= call.end && std::ranges::all_of(inside, [](const auto& event) {
           return event.is_delegates && event.ticks() >= 0 &&
                  !xnnpack_operator_in(event.name).empty();
         });
}

// The file doesn't name a delegate, but some begin their events' names with their own.
std::string_view delegate_of(const DumpedCall& call) {
  if (call.has_xnnpack_ops) return "XNNPACK";
  for (const DumpedEvent& event : call.inside) {
    if (event.name.starts_with("EthosUBackend::")) return "Ethos-U";
    if (event.name.starts_with("ETVK_")) return "Vulkan";
  }
  return "delegate";
}

std::vector<DumpedCall> calls_in(const std::vector<DumpedRun>& runs) {
  std::vector<DumpedCall> calls;
  for (const DumpedRun& run : runs) {
    auto first_inside = run.begin();
    for (auto event = run.begin(); event != run.end(); ++event) {
      const std::string_view name = event->is_delegates ? "" : event->name;
      // The others that end in _CALL jump, move or free, in next to no time.
      if (!name.ends_with("_CALL") && name != kLoadMethod && !name.starts_with("Method::"))
        continue;
      const std::span inside(std::exchange(first_inside, event + 1), event);
      calls.push_back({*event, inside, name == kDelegateCall && are_xnnpack_ops(inside, *event)});
    }
  }
  return calls;
}

double tick_rate_of(std::span<const DumpedCall> calls, std::optional<double> stated_hz,
                    Conversion& conversion) {
  if (shows_nanoseconds(calls)) {
    if (stated_hz.value_or(kNanosecondsHz) != kNanosecondsHz)
      conversion.note(
          "XNNPACK's times show that this ETDump is in ns, so --time-unit is not used.");
    return kNanosecondsHz;
  }
  if (stated_hz) return *stated_hz;
  refuse(
      "this ETDump doesn't show its unit of time. Give `--time-unit ns` if it is from Linux, "
      "Android, Windows or an Apple device. A microcontroller counts cycles or ticks: give their "
      "rate, as in `--time-unit 400MHz`.");
}

class DumpConverter {
 public:
  DumpConverter(Conversion& conversion, double tick_hz)
      : out_(&conversion),
        thread_(conversion.thread("ExecuTorch", "main")),
        tick_ns_(kNanosecondsHz / tick_hz) {}

  void take(const DumpedCall& call) {
    const DumpedEvent& event = call.event;
    if (event.begin < 0 || event.ticks() < 0 || event.end > kLatestNs ||
        static_cast<double>(event.end) * tick_ns_ > static_cast<double>(kLatestNs)) {
      out_->lose("event(s) with impossible times");
    } else if (event.name == kOperatorCall) {
      take_operator(call);
    } else if (event.name == kDelegateCall) {
      take_delegate_call(call);
    } else if (event.name == kLoadMethod) {
      out_->add_phase({range_of(event, "load")});
    } else if (event.name.starts_with("Method::")) {
      out_->add_marker(range_of(event, event.name));
    }
  }

 private:
  std::int64_t ns_of(std::int64_t ticks) const {
    return tick_ns_ == 1 ? ticks : std::llround(static_cast<double>(ticks) * tick_ns_);
  }

  Range range_of(const DumpedEvent& event, std::string_view name) {
    return {thread_, out_->name(name), ns_of(event.begin), ns_of(event.end) - ns_of(event.begin)};
  }

  void add_kernel(const DumpedEvent& event, std::string_view op, std::string_view backend,
                  bool is_opaque = false) {
    // The file has no names of nodes, so the instruction's number tells two runs of an op apart.
    const Range range = range_of(event, fmt::format("{} @{}", event.name, event.instruction));
    const trace::KernelId kernel = out_->kernel({.name = range.name,
                                                 .op = out_->name(op),
                                                 .device = out_->name(is_opaque ? backend : "CPU"),
                                                 .backend = out_->name(backend),
                                                 .opaque = is_opaque});
    out_->add_work({Work::Kind::kKernel, kernel, range});
  }

  // The kernel's own event has the op's name. Some kernels write none.
  void take_operator(const DumpedCall& call) {
    constexpr std::string_view kPrefix = "native_call_";
    DumpedEvent op = call.inside.empty() ? call.event : call.inside.back();
    if (op.is_delegates || op.begin < call.event.begin || op.end > call.event.end || op.ticks() < 0)
      op = call.event;
    if (op.name.starts_with(kPrefix)) op.name.remove_prefix(kPrefix.size());
    add_kernel(op, op.name, "CPU");
  }

  // XNNPACK's rounding may add a microsecond. Ops that take longer are in another unit.
  bool ops_fit_in(const DumpedCall& call) const {
    double excess = -static_cast<double>(call.event.ticks());
    for (const DumpedEvent& op : call.inside) excess += static_cast<double>(op.ticks());
    return excess * tick_ns_ <= 1000;
  }

  void take_delegate_call(const DumpedCall& call) {
    DumpedEvent rest = call.event;
    if (!call.has_xnnpack_ops || !ops_fit_in(call)) {
      out_->note(
          "A delegate's call is one span, where the ETDump lacks its ops or has them in the "
          "delegate's own units.");
      return add_kernel(rest, rest.name, delegate_of(call), true);
    }
    // XNNPACK gives only durations. The call's remaining time, such as for reshaping, comes last.
    for (DumpedEvent op : call.inside) {
      op.end = rest.begin + std::min(op.ticks(), rest.ticks());
      op.begin = std::exchange(rest.begin, op.end);
      add_kernel(op, xnnpack_operator_in(op.name), "XNNPACK");
    }
    add_kernel(rest, rest.name, "XNNPACK");
  }

  Conversion* out_;
  trace::TrackId thread_;
  double tick_ns_;
};

}  // namespace

void convert_etdump(InputFile& input, std::optional<double> tick_hz, Conversion& conversion) {
  const std::string bytes = whole_etdump(input);
  std::vector<DumpedRun> runs = runs_in_etdump(bytes);
  undo_overflows(runs);
  const std::vector<DumpedCall> calls = calls_in(runs);
  if (calls.empty()) {
    refuse(
        "this ETDump has no times. Build ExecuTorch with EXECUTORCH_ENABLE_EVENT_TRACER=ON, and "
        "write the file after the method has run.");
  }
  check_clock_ran(calls);
  DumpConverter converter(conversion, tick_rate_of(calls, tick_hz, conversion));
  for (const DumpedCall& call : calls) converter.take(call);
  conversion.set_source("ExecuTorch");
  conversion.finish(false);
}

}  // namespace lmprof::import
