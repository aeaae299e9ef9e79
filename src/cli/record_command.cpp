#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ctime>
#include <iostream>

#include "analysis/analyzer.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "targets/local.h"

namespace lmprof::cli {
namespace {

namespace fs = std::filesystem;

fs::path default_trace_path(const std::string& program) {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "-%Y%m%d-%H%M%S", std::localtime(&now));
  const std::string stem = fs::path(program).filename().string() + stamp.data();
  fs::path path = stem + ".lmtrace";
  std::error_code error;
  for (int copy = 2; fs::exists(path, error); ++copy) {
    path = stem + "-" + std::to_string(copy) + ".lmtrace";
  }
  return path;
}

void print_summary(const fs::path& path) {
  trace::Reader reader(path);
  const analysis::Summary summary = analysis::summarize(reader);
  std::cerr << '\n';
  report::write_text(std::cerr, summary, style_for(STDERR_FILENO));
  if (summary.is_empty()) return;

  const std::string trace = shell_word(path.string());
  const auto& kernels = summary.totals.kernels;
  const bool has_layers = std::any_of(kernels.begin(), kernels.end(),
                                      [](const auto& kernel) { return kernel.layer.has_value(); });
  const char* next = summary.has_several_segments() ? "--segment 1"
                     : kernels.empty()              ? "--by token"
                     : has_layers                   ? "--by layer"
                                                    : "--by kernel";
  std::cerr << "\nNext: lmprof report " << trace << ' ' << next << "\n      lmprof export " << trace
            << " --to perfetto -o run.pftrace\n";
}

}  // namespace

int run_record(const RecordOptions& options, const std::string& own_name) {
  if (options.command.empty()) {
    throw std::runtime_error(
        "no command to record. Give it after --, as in `lmprof record -- llama-completion ...`.");
  }
  const fs::path path =
      options.output ? fs::path(*options.output) : default_trace_path(options.command.front());
  const targets::RecordOutcome outcome =
      targets::record_locally({options.command, path, options.level}, own_name);
  if (!outcome.started) return outcome.exit_code;

  // Whatever becomes of the summary, the exit code is the command's.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    print_summary(path);
  } catch (const std::exception& error) {
    std::cerr << "lmprof: " << error.what() << '\n';
  }
  return outcome.exit_code;
}

}  // namespace lmprof::cli
