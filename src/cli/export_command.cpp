// `lmprof export`: streams a trace's events into another format.
#include <iostream>

#include "cli/commands.h"
#include "cli/opened_trace.h"
#include "cli/output.h"
#include "export/export.h"

namespace lmprof::cli {

int run_export(const ExportOptions& options) {
  const OpenedTrace opened(options.trace);
  opened.refuse_as_output(options.output);
  trace::Reader reader(opened.path());
  analysis::Summary about;
  // The sink outlives write_output, because destroying it would change the errno that explains a
  // failed write.
  exporters::Sink sink;
  write_output(options.output, [&](std::ostream& out) {
    sink = exporters::make_sink(options.format, out);
    about.recording = analysis::play_timeline(reader, *sink);
  });
  if (!about.recording.observed_anything) std::cerr << "lmprof: the trace holds no events.\n";
  print_caveats(about);
  return 0;
}

}  // namespace lmprof::cli
