// Where the commands' output goes.
#pragma once

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>

#include "analysis/summary.h"
#include "report/document.h"
#include "report/report.h"

namespace lmprof::cli {

// Colour only on a terminal, and block characters only where the locale can show them.
report::Options style_for(int descriptor);

// Writes a file whole or not at all, and never over a trace. "-" is standard output.
void write_output(const std::filesystem::path& path,
                  const std::function<void(std::ostream&)>& fill);

// `asked`, or else the one of `formats` that the path ends in, or else "text".
std::string format_for(const std::optional<std::string>& asked, const std::string& path,
                       const std::vector<std::string>& formats);

// Where an experiment's result goes, and in which format.
struct Destination {
  std::optional<std::string> format;
  std::string path = "-";

  // Throws if the path can't be written or is one of `inputs`. Call it before the experiment, so
  // that no result is lost to a bad path.
  void check(const std::vector<std::filesystem::path>& inputs) const;
  bool is_json() const { return chosen_format() == "json"; }
  bool is_terminal_text() const { return path == "-" && chosen_format() == "text"; }
  void write(const report::Document& document, const std::string& json) const;

 private:
  std::string chosen_format() const;
};

// Says why an experiment could not tell, and gives `code`. Without one it throws, as for any error.
int end_undecided(std::optional<int> code, const std::string& why);

// Prints the trace's caveats to standard error, for output formats that have no place for them.
void print_caveats(const analysis::Summary& summary);

}  // namespace lmprof::cli
