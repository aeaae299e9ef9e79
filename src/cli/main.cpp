#include <algorithm>
#include <iostream>

#include "analysis/tables.h"
#include "cli/commands.h"
#include "cli/parsing.h"
#include "export/export.h"
#include "report/report.h"
#include "targets/interrupts.h"

namespace lmprof::cli {
namespace {

constexpr int kBadUsage = 2;
// `record` passes on the command's exit code, so its own must be one that commands don't use.
constexpr int kRecordFailure = 125;

void declare_power(CLI::App& command, ReportOptions& options) {
  CLI::Option* log =
      command.add_option("--power", options.power_log, "A meter's log: CSV, tegrastats or spl.txt")
          ->type_name("LOG");
  import::PowerOptions& power = options.power;
  command.add_option("--power-column", power.column, "Its column or rail, by name or number")
      ->type_name("NAME")
      ->needs(log);
  command.add_option("--power-unit", power.unit, "Where the log doesn't say")
      ->check(CLI::IsMember({"W", "mW", "uW", "kW"}, CLI::ignore_case))
      ->needs(log);
  command.add_option("--power-offset", power.offset_s, "Added to the log's times")
      ->type_name("SECONDS")
      ->needs(log);
  command.add_option("--power-start", power.start, "When a log that counts from zero began")
      ->type_name("TIME")
      ->needs(log);
  command
      .add_option_function<std::string>(
          "--power-decimal", [&power](const std::string& mark) { power.decimal = mark[0]; },
          "Where its numbers leave doubt")
      ->check(CLI::IsMember({".", ","}))
      ->needs(log);
  command.add_option("--rail", options.rail, "Take energy from this one of the device's rails")
      ->type_name("NAME")
      ->excludes(log);
}

Subcommand declare(CLI::App& app, DoctorOptions& options) {
  CLI::App* command =
      app.add_subcommand("doctor", "List what can be measured, and how to get the rest");
  command->add_option("--on", options.target, "ssh://[user@]host[:port] or adb://[serial]")
      ->type_name("TARGET");
  command->add_option("--format", options.format, "[text]")->check(CLI::IsMember({"text", "json"}));
  command->prefix_command();
  command->footer(
      "With a command after --, it also says which engine that has. The command is not run.");
  return {command, [&options](const Invocation& invocation) {
            options.command = invocation.command;
            return run_doctor(options, invocation.own_name);
          }};
}

Subcommand declare(CLI::App& app, ValidateOptions& options) {
  CLI::App* command =
      app.add_subcommand("validate", "Check lmprof's accuracy and overhead on this machine");
  command->add_option("--format", options.format, "[text]")->check(CLI::IsMember({"text", "json"}));
  command
      ->add_option("--budget", options.request.budget_s,
                   "About how long to take [18s; 90s with a command]")
      ->type_name("TIME")
      ->transform(in_seconds());
  command->add_option("--only", options.request.stages, "One part; may be repeated")
      ->check(CLI::IsMember(validate::stage_names()))
      ->allow_extra_args(false);
  command->prefix_command();
  command->footer(
      "With a command after --, it checks on that engine and not on its own workload. The command\n"
      "is run many times, without input or output, and must end by itself.");
  return {command, [&options](const Invocation& invocation) {
            options.request.command = invocation.command;
            return run_validate(options, invocation.own_name);
          }};
}

// Without --, the command starts at the first word that is not an option.
std::vector<std::string> command_of(const CLI::App& parsed,
                                    const std::vector<std::string>& from_dashes) {
  std::vector<std::string> command = parsed.remaining();
  const bool has_own_dashes = command.empty() && !from_dashes.empty();
  if (!command.empty() && command.front().starts_with('-'))
    throw CLI::ExtrasError({command.front()});
  command.insert(command.end(), from_dashes.begin() + (has_own_dashes ? 1 : 0), from_dashes.end());
  return command;
}

Subcommand declare(CLI::App& app, RecordOptions& options) {
  CLI::App* command = app.add_subcommand("record", "Run a command and record where its time goes");
  command->add_option("-o,--output", options.output, "The trace [PROGRAM-DATE-TIME.lmtrace]")
      ->type_name("FILE");
  command
      ->add_option("--level", options.request.level, "phase leaves out the per-op hooks [kernel]")
      ->check(CLI::IsMember({"phase", "kernel"}));
  targets::RecordRequest& request = options.request;
  command->add_flag("--allocations", request.allocations, "Also time the allocator");
  command
      ->add_option("--phase-marker", request.phase_markers,
                   "Ranges whose names match are this phase; may be repeated")
      ->type_name("PHASE=REGEX")
      ->allow_extra_args(false);
  command->add_option("--emit", request.emit, "Also show phases and ops to VTune or Nsight")
      ->check(CLI::IsMember({"itt", "nvtx"}));
  command
      ->add_option("--duration", request.duration_s,
                   "Stop the command after so long, as Ctrl-C does")
      ->type_name("TIME")
      ->transform(in_seconds());
  command->add_option("--idle", request.idle_s, "Measure idle power for so long first [1s]")
      ->type_name("TIME")
      ->transform(in_seconds());
  CLI::Option* on = command
                        ->add_option("--on", options.devices,
                                     "ssh://[user@]host[:port] or adb://[serial]; may be repeated")
                        ->type_name("TARGET")
                        ->allow_extra_args(false);
  command->add_option("--app", request.app, "A debuggable Android app, in place of a command")
      ->type_name("PACKAGE|APK")
      ->needs(on)
      ->excludes("--emit");
  command->add_flag("--live", options.live,
                    "Show speed, ops and sensors below the command's output");
  command
      ->add_option("--metrics", options.metrics,
                   "Serve the same to Prometheus; on 127.0.0.1 without a host")
      ->type_name("[HOST:]PORT");
  command->prefix_command();
  command->footer(
      "The command to record goes last, after --:\n"
      "  lmprof record -- llama-completion -m model.gguf -p \"Why is the sky blue?\" -n 64");
  return {command, [&options](const Invocation& invocation) {
            options.request.command = invocation.command;
            return run_record(options, invocation.own_name);
          }};
}

Subcommand declare(CLI::App& app, ReportOptions& options) {
  CLI::App* command = app.add_subcommand("report", "Summarise a trace");
  command->add_option("trace", options.trace, "The trace [the newest in this folder]")
      ->type_name("FILE");
  command->add_option("--format", options.format, "[by the ending of -o, or else text]")
      ->check(CLI::IsMember(report::format_names()));
  command->add_option("-o,--output", options.output, "[standard output]")->type_name("FILE");
  command->add_option("--by", options.by, "Show one table in place of the overview")
      ->check(CLI::IsMember(analysis::grouping_names()));
  command->add_option("--phase", options.phase, "Only this phase")->type_name("NAME");
  command->add_option("--segment", options.segment, "Only this model and context, from 1")
      ->type_name("N");
  command->add_option("--tokens", options.tokens, "Only these generated tokens, from 0, without TO")
      ->type_name("FROM:TO");
  command->add_option("--time", options.time, "Only phases that begin in these seconds")
      ->type_name("FROM:TO");
  declare_power(*command, options);
  command->footer("Example:\n  lmprof report --by layer --phase decode");
  return {command, [&options](const Invocation&) { return run_report(options); }};
}

Subcommand declare(CLI::App& app, ExportOptions& options) {
  CLI::App* command =
      app.add_subcommand("export", "Convert a trace for a timeline viewer, SQL or a data frame");
  command->add_option("trace", options.trace, "The trace")->type_name("FILE")->required();
  command->add_option("--to", options.format, "The format")
      ->check(CLI::IsMember(exporters::format_names()))
      ->required();
  command->add_option("-o,--output", options.output, "The file to write")
      ->type_name("FILE")
      ->required();
  command->footer("Example:\n  lmprof export run.lmtrace --to perfetto -o run.pftrace");
  return {command, [&options](const Invocation&) { return run_export(options); }};
}

int run(std::vector<std::string> words) {
  CLI::App app("Shows where each token's time went, on an engine that nobody modified.", "lmprof");
  app.set_version_flag("--version", "lmprof " LMPROF_VERSION);
  app.require_subcommand(0, 1);
  RecordOptions record;
  ReportOptions report;
  ExportOptions to_export;
  DoctorOptions doctor;
  ValidateOptions validation;
  std::vector<Subcommand> subcommands = {declare(app, record), declare(app, report),
                                         declare(app, to_export), declare(app, doctor),
                                         declare(app, validation)};
  for (Subcommand& more : declare_experiments(app)) subcommands.push_back(std::move(more));

  const std::string own_name = words.front();
  const bool is_record = words.size() > 1 && words[1] == "record";
  const int failure = is_record ? kRecordFailure : kBadUsage;
  // The recorded command's words never meet the parser, which would take some for its own.
  const bool takes_command =
      std::any_of(subcommands.begin(), subcommands.end(), [&](const Subcommand& one) {
        return words.size() > 1 && one.parser->get_name() == words[1] &&
               one.parser->get_prefix_command();
      });
  const auto dashes = takes_command ? std::find(words.begin(), words.end(), "--") : words.end();
  const std::vector<std::string> after_dashes(dashes, words.end());
  words.erase(dashes, words.end());
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
    for (const auto& [parser, run_command] : subcommands) {
      if (parser->parsed()) return run_command({own_name, command_of(*parser, after_dashes)});
    }
    std::cerr << app.help();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    std::cerr << "lmprof: " << error.what() << ". See `lmprof "
              << (chosen.empty() ? "" : chosen.front()->get_name() + " ") << "--help`.\n";
  } catch (const std::exception& error) {
    // Ctrl-C also ends the programs that were asked something, and their failure is no news.
    if (const int signal = targets::noted_interrupt(); signal != 0) {
      std::cerr << "lmprof: stopped.\n";
      return 128 + signal;
    }
    std::cerr << "lmprof: " << error.what() << '\n';
  }
  return failure;
}

}  // namespace
}  // namespace lmprof::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in the declarations above can throw.
int main(int argc, char** argv) { return lmprof::cli::run({argv, argv + argc}); }
