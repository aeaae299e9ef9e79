// Each command has its options and a function that runs it and gives the exit code. Errors are
// thrown with a one-line message. Only main.cpp knows the parser.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lmprof::cli {

struct RecordOptions {
  std::optional<std::string> output;
  std::string level = "kernel";
  std::vector<std::string> command;
};
int run_record(const RecordOptions& options, const std::string& own_name);

struct ReportOptions {
  std::optional<std::string> trace;
  std::optional<std::string> format;
  std::optional<std::string> output;
  std::optional<std::string> by;
  std::optional<std::string> phase;
  std::optional<int> segment;
  std::optional<std::string> tokens;
  std::optional<std::string> time;
};
int run_report(const ReportOptions& options);

struct ExportOptions {
  std::string trace;
  std::string format;
  std::string output;
};
int run_export(const ExportOptions& options);

}  // namespace lmprof::cli
