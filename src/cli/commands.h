// The subcommands record, report, export, validate and doctor. Each has an options struct, which
// flags.cpp fills in, and a function that runs it, returns the exit code, and throws errors with a
// one-line message. `argv0` is lmprof's argv[0], which helps to find its installed files.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiment/validate/validation.h"
#include "import/power_log.h"
#include "targets/request.h"

namespace lmprof::cli {

struct RecordOptions {
  std::optional<std::string> output;
  std::vector<std::string> devices;
  std::optional<std::string> fetch;
  bool live = false;
  std::optional<std::string> metrics;
  std::optional<std::string> otlp;
  targets::RecordRequest request;
};
int run_record(const RecordOptions& options, const std::string& argv0);

struct ReportOptions {
  std::optional<std::string> trace;
  std::optional<std::string> format;
  std::optional<std::string> output;
  std::optional<std::string> by;
  std::optional<std::string> phase;
  std::optional<int> segment;
  std::optional<std::int64_t> request;
  std::optional<std::string> tokens;
  std::optional<std::string> time;
  std::vector<std::string> symbols;
  std::optional<double> tick_hz;
  std::optional<std::string> rail;
  std::optional<std::string> power_log;
  import::PowerOptions power;
};
int run_report(const ReportOptions& options);

struct ExportOptions {
  std::string trace;
  std::string format;
  std::string output;
  std::vector<std::string> symbols;
  std::optional<double> tick_hz;
};
int run_export(const ExportOptions& options);

struct ValidateOptions {
  std::string format = "text";
  validate::Request request;
};
int run_validate(const ValidateOptions& options, const std::string& argv0);

struct DoctorOptions {
  std::optional<std::string> target;
  std::string format = "text";
  std::vector<std::string> command;
};
int run_doctor(const DoctorOptions& options, const std::string& argv0);

}  // namespace lmprof::cli
