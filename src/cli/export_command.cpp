// `lmprof export`: streams a trace's events into another format.
#include <iostream>

#include "cli/commands.h"
#include "cli/opened_trace.h"
#include "cli/output.h"
#include "export/export.h"
#include "report/sentences/functions.h"

namespace lmprof::cli {

int run_export(const ExportOptions& options) {
  const OpenedTrace opened(options.trace, options.tick_hz);
  opened.refuse_as_output(options.output);
  trace::Reader reader(opened.path());
  symbols::Twins twins(options.symbols);
  name_functions(reader, twins);
  analysis::Summary about;
  // The sink outlives write_output, because destroying it would change the errno that explains a
  // failed write.
  exporters::Sink sink;
  write_output(options.output, [&](std::ostream& out) {
    sink = exporters::make_sink(options.format, out);
    about.recording = analysis::play_timeline(reader, *sink);
    twins.check_all_were_used();
    if (exporters::has_only_samples(options.format) && about.recording.stack_samples == 0)
      throw exporters::NothingToExport(report::why_no_samples(about));
  });
  if (!about.recording.observed_anything && about.recording.stack_samples == 0)
    std::cerr << "lmprof: the trace holds no events.\n";
  print_caveats(about);
  return 0;
}

}  // namespace lmprof::cli
