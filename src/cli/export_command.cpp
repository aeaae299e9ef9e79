#include <iostream>

#include "cli/commands.h"
#include "cli/output.h"
#include "export/export.h"

namespace lmprof::cli {

int run_export(const ExportOptions& options) {
  trace::Reader reader(options.trace);
  analysis::Summary about;
  write_output(options.output, [&](std::ostream& out) {
    about.recording = analysis::play_timeline(reader, *exporters::make_sink(options.format, out));
  });
  if (!about.recording.observed_anything) std::cerr << "lmprof: the trace holds no events.\n";
  print_caveats(about);
  return 0;
}

}  // namespace lmprof::cli
