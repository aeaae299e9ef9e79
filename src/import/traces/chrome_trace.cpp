// Converts a Chrome trace. Each slice (an event with a duration) is offered to the dialects, one
// for each tool that writes such traces, and becomes a marker if none takes it.
#include <array>

#include "import/errors.h"
#include "import/traces/async_slices.h"
#include "import/traces/formats.h"
#include "import/traces/numbers.h"
#include "import/traces/slice_pairs.h"

namespace lmprof::import {

void convert_chrome_trace(InputFile& input, Conversion& conversion) {
  // ONNX Runtime goes first, because its kernels have the same category as old Kineto's.
  const std::array dialects = {make_onnx_runtime(conversion), make_kineto(conversion),
                               make_mlc(conversion)};
  const auto offer = [&](const Slice& slice) {
    for (const auto& dialect : dialects) {
      if (dialect->take(slice)) return;
    }
    conversion.add_marker(slice.on_its_thread(conversion));
  };
  const auto ns_of = [&](std::string_view text, const char* key, std::size_t offset) {
    if (const auto ns = microseconds_as_ns(text)) return *ns;
    refuse(
        "the \"{}\" of the event at {} is not a number of microseconds up to 3e15. Mend it, or "
        "remove the event.",
        key, input.describe(offset));
  };

  SlicePairs pairs(conversion);
  // Used only if the file has no other slices, since they mostly cover the same work again.
  AsyncSlices asynchronous(conversion);
  bool has_slices = false;
  bool has_objects = false;
  bool has_events = false;
  const ChromeFile file =
      read_chrome_file(input, [&](const ChromeEvent& event, std::size_t offset) {
        has_objects = true;
        has_events = has_events || !event.type.empty();
        if (!has_slices && AsyncSlices::is_edge(event)) {
          if (const auto time = microseconds_as_ns(event.time)) asynchronous.add(event, *time);
        }
        const bool is_whole = event.type == "X";
        if (!is_whole && event.type != "B" && event.type != "E") return;
        has_slices = true;
        if (event.time.empty()) return conversion.lose("slice(s) with no time");
        const std::int64_t time = ns_of(event.time, "ts", offset);
        if (!is_whole) return pairs.add(event, time);
        const std::int64_t duration =
            event.duration.empty() ? -1 : ns_of(event.duration, "dur", offset);
        if (duration < 0) return conversion.lose(kSliceWithoutEnd);
        offer({event, time, duration});
      });
  if (has_objects && !has_events) {
    refuse(
        "JSON, but not a Chrome trace: nothing in its list has a \"ph\". Give the file that the "
        "profiler wrote.");
  }
  pairs.finish(offer);
  if (!has_slices) asynchronous.finish();
  for (const auto& dialect : dialects) dialect->finish(file);
  if (file.is_cut)
    conversion.note("The file stops short, at " + input.describe(input.offset()) + ".");
  conversion.set_base_unix_ns(file.base_unix_ns.value_or(0));
  conversion.finish(file.is_cut);
}

}  // namespace lmprof::import
