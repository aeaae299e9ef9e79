// Declares every subcommand's flags, help text and examples to the CLI11 parser.
#include "cli/flags.h"

#include "cli/commands.h"
#include "cli/experiment_commands.h"
#include "cli/flight_flags.h"
#include "export/export.h"
#include "report/report.h"
#include "schema/tables.h"

namespace lmprof::cli {
namespace {

using Names = std::vector<std::string>;

// CLI11 appends ":" and a validator's description to an option's type name. one_of() starts that
// description with "=", so describe() finds the list of choices after this mark.
constexpr std::string_view kChoicesMark = ":=";

// Flags, by the kind of their value

CLI::Option* one_of(CLI::Option* option, const std::string& value_name, const Names& choices) {
  return option->type_name(value_name)
      ->check(CLI::IsMember(choices).description("=" + CLI::detail::join(choices, "|")));
}

CLI::Option* a_time(CLI::Option* option) {
  const CLI::AsNumberWithUnit units(
      std::map<std::string, double>{{"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  return option->type_name("TIME")->transform((units & CLI::Range(0.0, 1e7)).description(""));
}

CLI::Option* a_count(CLI::Option* option, int most = 10'000'000) {
  return option->type_name("N")->check(CLI::Range(1, most).description(""));
}

CLI::Option* a_percentage(CLI::Option* option) {
  const auto without_sign = [](std::string text) {
    if (text.ends_with('%')) text.pop_back();
    return text;
  };
  return option->type_name("PERCENT")
      ->transform(without_sign)
      ->check(CLI::Range(0.0, 1e6).description(""));
}

// Flags that several commands have

CLI::Option* declare_target(CLI::App& command, auto& target) {
  return command.add_option("--on", target, "A device: ssh://[user@]host[:port] or adb://[serial]")
      ->type_name("TARGET")
      ->allow_extra_args(false);
}

CLI::Option* declare_level(CLI::App& command, auto& level, const std::string& usual) {
  return one_of(command.add_option("--level", level,
                                   "Time no op, each op, or as many as costs no speed"),
                "LEVEL", {"phase", "kernel", "auto"})
      ->default_str(usual);
}

void declare_symbols(CLI::App& command, Names& files) {
  command.add_option("--symbols", files, "Name a stripped binary's functions from this copy of it")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

// The rate of a clock that is given as "us" or as "400MHz".
double hertz_of(const std::string& text) {
  const std::map<std::string, double> ticks = {{"ns", 1e9}, {"us", 1e6}, {"ms", 1e3}};
  const std::map<std::string, double> rates = {{"hz", 1}, {"khz", 1e3}, {"mhz", 1e6}, {"ghz", 1e9}};
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
  if (end == text.c_str() && ticks.contains(unit)) return ticks.at(unit);
  const double hertz = rates.contains(unit) ? number * rates.at(unit) : 0;
  if (hertz >= 1 && hertz <= 1e12) return hertz;
  throw CLI::ValidationError("--time-unit",
                             text + " is no unit. Give ns, us, ms, or a rate such as 400MHz");
}

CLI::Option* declare_time_unit(CLI::App& command, std::optional<double>& tick_hz) {
  return command
      .add_option_function<std::string>(
          "--time-unit", [&tick_hz](const std::string& text) { tick_hz = hertz_of(text); },
          "An ETDump's tick: ns, us, ms, or a rate such as 400MHz")
      ->type_name("UNIT");
}

void declare_text_or_json(CLI::App& command, std::string& format) {
  one_of(command.add_option("--format", format, "The format"), "FORMAT", {"text", "json"})
      ->default_str("text");
}

void declare_output(CLI::App& command, std::optional<std::string>& format, auto& path,
                    const Names& formats = {"text", "json", "md", "html"}) {
  one_of(command.add_option("--format", format, "The format"), "FORMAT", formats)
      ->default_str("by the ending of -o, or else text");
  command.add_option("-o,--output", path, "The file to write")
      ->type_name("FILE")
      ->default_str("standard output");
}

// The flags that bench, diff and tune share.
std::vector<CLI::Option*> declare_running(CLI::App& command, auto& start,
                                          std::optional<double>& cool_to_c, auto& timeout_s,
                                          harness::StateOptions& state) {
  return {
      one_of(
          command.add_option("--start", start, "Whether the command's files are in the page cache"),
          "STATE", {"warm", "cold"})
          ->default_str("warm"),
      command.add_option("--cool-to", cool_to_c, "Wait until the hottest sensor is down to this")
          ->type_name("CELSIUS")
          ->check(CLI::Range(1.0, 150.0).description("")),
      a_time(command.add_option("--timeout", timeout_s, "The longest for one run, or one turn"))
          ->default_str("10m"),
      command.add_option("--state", state.folder, "Where traces, logs and builds are kept")
          ->type_name("FOLDER")
          ->default_str("lmprof-runs"),
      command.add_flag("--fresh", state.is_fresh, "Don't go on from an earlier start")};
}

CLI::Option* declare_undecided_code(CLI::App& command, std::optional<int>& code) {
  return command.add_option("--undecided-code", code, "The exit code if the runs can't tell")
      ->type_name("N")
      ->check(CLI::Range(0, 125).description(""))
      ->default_str("2");
}

// The commands

Subcommand declare_record(CLI::App& app) {
  auto options = std::make_shared<RecordOptions>();
  targets::RecordRequest& request = options->request;
  CLI::App& command = *app.add_subcommand("record", "Run a command and record where its time goes");
  command.add_option("-o,--output", options->output, "The trace")
      ->type_name("FILE")
      ->default_str("PROGRAM-DATE-TIME.lmtrace");
  declare_level(command, request.level, "auto");
  a_percentage(command.add_option("--max-overhead", request.max_overhead_percent,
                                  "What --level auto may cost the engine, from 0.1"));
  command
      .add_option("--sample-rate", request.sample_rate,
                  "Call stacks a second for each busy thread; 0 for none")
      ->type_name("HZ")
      ->check(CLI::Range(0, 2000).description(""))
      ->default_str("23, or 0 at --level phase");
  command.add_flag("--allocations", request.allocations, "Also time the allocator");
  command
      .add_option("--phase-marker", request.phase_markers,
                  "Ranges whose names match are this phase")
      ->type_name("PHASE=REGEX")
      ->allow_extra_args(false);
  one_of(command.add_option("--emit", request.emit, "Also show phases and ops to VTune or Nsight"),
         "API", {"itt", "nvtx"});
  a_time(command.add_option("--duration", request.duration_s,
                            "Stop the command after so long, as Ctrl-C does"));
  a_time(command.add_option("--idle", request.idle_s, "Measure idle power for so long first"))
      ->default_str("1s");
  declare_flight_flags(command, request);
  CLI::Option* on = declare_target(command, options->devices);
  command.add_option("--app", request.app, "A debuggable Android app, in place of a command")
      ->type_name("PACKAGE|APK")
      ->needs(on)
      ->excludes("--emit", "--sample-rate");
  command.add_option("--pid", request.pid, "A process that is running, in place of a command")
      ->type_name("PID")
      ->check(CLI::Range(1, 1 << 22).description(""))
      ->excludes("--app", "--emit", "--allocations", "--phase-marker", "--idle");
  command.add_flag("--live", options->live,
                   "Show speed, ops and sensors below the command's output");
  command
      .add_option("--metrics", options->metrics,
                  "Serve the same to Prometheus; on 127.0.0.1 without a host")
      ->type_name("[HOST:]PORT");
  command.add_option("--otlp", options->otlp, "Send each request to an OpenTelemetry collector")
      ->type_name("URL");
  command.add_option("--fetch", options->fetch, "Fetch a run that was left on the device")
      ->type_name("RUN")
      ->needs(on)
      ->excludes("--app", "--pid", "--live", "--metrics", "--otlp", "--keep");
  return {.parser = &command,
          .run =
              [options](const Invocation& invocation) {
                options->request.command = invocation.command;
                return run_record(*options, invocation.argv0);
              },
          .examples = {{"Profile one answer",
                        "lmprof record -- llama-completion -m model.gguf -p Hello -n 64 -no-cnv"},
                       {"Watch a server until Ctrl-C",
                        "lmprof record --live -o run.lmtrace -- llama-server -m model.gguf"},
                       {"Look into a server that is already running",
                        "lmprof record --pid 4711 --duration 30s"},
                       {"Leave it on, and keep the ops of slow tokens",
                        "lmprof record --pid 4711 --keep 2m --save-when 'token>500ms'"},
                       {"Record on a board",
                        "lmprof record --on ssh://pi@board -- llama-bench -m model.gguf"}},
          .details =
              "Input, output and the exit code stay the command's. When it ends, the report "
              "goes to standard error.",
          .trailing_command = "-- COMMAND..."};
}

void declare_power(CLI::App& command, ReportOptions& options) {
  CLI::Option* log =
      command.add_option("--power", options.power_log, "A meter's log: CSV, tegrastats or spl.txt")
          ->type_name("LOG");
  import::PowerOptions& power = options.power;
  command.add_option("--power-column", power.column, "The log's column or rail, by name or number")
      ->type_name("NAME")
      ->needs(log);
  const Names units = {"W", "mW", "uW", "kW"};
  command.add_option("--power-unit", power.unit, "The unit, where the log doesn't say")
      ->type_name("UNIT")
      ->check(
          CLI::IsMember(units, CLI::ignore_case).description("=" + CLI::detail::join(units, "|")))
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
          "The decimal mark, '.' or ',', where the log leaves doubt")
      ->type_name("MARK")
      ->check(CLI::IsMember(Names{".", ","}).description(""))
      ->needs(log);
  command.add_option("--rail", options.rail, "Take energy from this one of the device's rails")
      ->type_name("NAME")
      ->excludes(log);
}

Subcommand declare_report(CLI::App& app) {
  auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *app.add_subcommand("report", "Summarise a trace");
  command.add_option("trace", options->trace, "lmprof's own, or another tool's")
      ->type_name("TRACE")
      ->default_str("the newest in this folder");
  declare_output(command, options->format, options->output, report::format_names());
  one_of(command.add_option("--by", options->by, "Show one table in place of the overview"),
         "GROUP", schema::grouping_names());
  command.add_option("--phase", options->phase, "Only this phase")->type_name("NAME");
  command.add_option("--segment", options->segment, "Only this model and context, from 1")
      ->type_name("N");
  command
      .add_option("--tokens", options->tokens, "Only these generated tokens, from 0, without TO")
      ->type_name("FROM:TO");
  command.add_option("--time", options->time, "Only phases that begin in these seconds")
      ->type_name("FROM:TO");
  command.add_option("--request", options->request, "Only this request, from 0")
      ->type_name("N")
      ->excludes("--time");
  declare_symbols(command, options->symbols);
  declare_time_unit(command, options->tick_hz);
  declare_power(command, *options);
  return {
      .parser = &command,
      .run = [options](const Invocation&) { return run_report(*options); },
      .examples = {
          {"See which layers decode spends its time in", "lmprof report --by layer --phase decode"},
          {"Write one page with charts", "lmprof report run.lmtrace -o report.html"},
          {"Look at ten tokens", "lmprof report run.lmtrace --by token --tokens 10:20"}}};
}

Subcommand declare_export(CLI::App& app) {
  auto options = std::make_shared<ExportOptions>();
  CLI::App& command =
      *app.add_subcommand("export", "Convert a trace for a viewer, SQL or a data frame");
  command.add_option("trace", options->trace, "lmprof's own, or another tool's")
      ->type_name("TRACE")
      ->required();
  one_of(command.add_option("--to", options->format, "The format"), "FORMAT",
         exporters::format_names())
      ->required();
  command.add_option("-o,--output", options->output, "The file to write")
      ->type_name("FILE")
      ->required();
  declare_symbols(command, options->symbols);
  declare_time_unit(command, options->tick_hz);
  return {.parser = &command,
          .run = [options](const Invocation&) { return run_export(*options); },
          .examples = {
              {"For the Perfetto UI", "lmprof export run.lmtrace --to perfetto -o run.pftrace"},
              {"For pprof", "lmprof export run.lmtrace --to pprof -o run.pprof"},
              {"For OpenTelemetry", "lmprof export run.lmtrace --to otlp -o run.otlp"},
              {"For queries", "lmprof export run.lmtrace --to sqlite -o run.db"}}};
}

Subcommand declare_doctor(CLI::App& app) {
  auto options = std::make_shared<DoctorOptions>();
  CLI::App& command =
      *app.add_subcommand("doctor", "List what can be measured, and how to get the rest");
  declare_target(command, options->target);
  declare_text_or_json(command, options->format);
  return {.parser = &command,
          .run =
              [options](const Invocation& invocation) {
                options->command = invocation.command;
                return run_doctor(*options, invocation.argv0);
              },
          .examples = {{"Check this machine, and an engine", "lmprof doctor -- llama-server"},
                       {"Check a phone", "lmprof doctor --on adb://"}},
          .details =
              "Given a command, it also says which engine that has. The command is not run. "
              "With --on, it also makes two short trial recordings, and prints a block for a bug "
              "report.",
          .trailing_command = "[-- COMMAND...]"};
}

Subcommand declare_validate(CLI::App& app) {
  auto options = std::make_shared<ValidateOptions>();
  CLI::App& command =
      *app.add_subcommand("validate", "Check lmprof's accuracy and overhead, here or on a device");
  declare_target(command, options->request.target);
  declare_text_or_json(command, options->format);
  a_time(command.add_option("--budget", options->request.budget_s, "About how long to take"))
      ->default_str("18s, or 90s with a command");
  one_of(command.add_option("--only", options->request.stages, "Run this part alone"), "PART",
         validate::stage_names())
      ->allow_extra_args(false);
  return {
      .parser = &command,
      .run =
          [options](const Invocation& invocation) {
            options->request.command = invocation.command;
            return run_validate(*options, invocation.argv0);
          },
      .examples = {{"On the built-in workload", "lmprof validate"},
                   {"On a phone", "lmprof validate --on adb://"},
                   {"On your engine",
                    "lmprof validate -- llama-completion -m model.gguf -p Hello -n 128 -no-cnv"}},
      .details = "A command is run many times, without input or output, and must end by itself.",
      .trailing_command = "[-- COMMAND...]"};
}

Subcommand declare_bench(CLI::App& app) {
  auto options = std::make_shared<BenchOptions>();
  bench::Request& request = options->request;
  CLI::App& command =
      *app.add_subcommand("bench", "Replay conversations on a server, and measure each turn");
  command.add_option("conversations", request.conversations, "A JSON list of lists of prompts")
      ->type_name("CONVERSATIONS")
      ->required();
  declare_target(command, request.target);
  a_count(command.add_option("--port", request.port, "The server's port"), 65535)
      ->default_str("its --port, or 8080 or 9931");
  command.add_option("--model", request.model, "The model to ask for")
      ->type_name("NAME")
      ->default_str("the server's first");
  a_count(command.add_option("--max-tokens", request.max_tokens, "The longest answer"))
      ->default_str("256");
  a_count(command.add_option("--limit", request.max_conversations, "Only so many conversations"));
  CLI::Option* restart = command.add_flag("--restart", request.restarts,
                                          "Start the server anew for each conversation");
  a_time(command.add_option("--sustain", request.sustain_s,
                            "Go on for so long, and show how speed sinks"))
      ->excludes(restart);
  a_time(command.add_option("--ready-timeout", request.ready_timeout_s,
                            "The longest for the server to start"))
      ->default_str("5m");
  declare_level(command, request.level, "phase");
  command.add_option("--pid", request.pid, "A server that is running, in place of a command")
      ->type_name("PID")
      ->check(CLI::Range(1, 1 << 22).description(""))
      ->excludes("--on", "--restart");
  harness::Conditions& conditions = request.conditions;
  declare_running(command, conditions.start, conditions.cool_to_c, conditions.timeout_s,
                  request.state);
  declare_output(command, options->destination.format, options->destination.path);
  return {
      .parser = &command,
      .run =
          [options](const Invocation& invocation) {
            options->request.command = invocation.command;
            return run_bench(*options, invocation.argv0);
          },
      .examples = {{"Measure each turn",
                    "lmprof bench conversations.json -- llama-server -m model.gguf"},
                   {"See what heat does",
                    "lmprof bench conversations.json --sustain 10m -- llama-server -m model.gguf"}},
      .trailing_command = "-- SERVER_COMMAND..."};
}

Subcommand declare_diff(CLI::App& app) {
  auto options = std::make_shared<DiffOptions>();
  diff::AbTest& ab_test = options->ab_test;
  diff::Question& question = options->question;
  CLI::App& command =
      *app.add_subcommand("diff", "Say whether NEW is faster or slower than BASE, and why");
  command
      .add_option("base", ab_test.base,
                  "A trace or a folder of them; with --run, a command in quotes")
      ->type_name("BASE")
      ->required();
  command.add_option("new", ab_test.now, "Likewise")->type_name("NEW")->required();
  a_percentage(command.add_option("--fail-above", question.fail_above_percent,
                                  "Exit with 1 if NEW is worse by more"));
  declare_undecided_code(command, options->undecided_code)->needs("--fail-above");
  a_percentage(command.add_option("--tolerance", question.tolerance_percent,
                                  "Within this, they are the same"))
      ->default_str("2");
  one_of(command.add_option("--metric", question.metric, "What the verdict is about"), "METRIC",
         diff::metric_names())
      ->default_str("inference");
  CLI::Option* run = command.add_flag("--run", options->runs,
                                      "Run two commands in turn until the answer is clear");
  a_time(command.add_option("--budget", ab_test.budget_s, "The longest to go on"))
      ->default_str("2m")
      ->needs(run);
  declare_time_unit(command, options->tick_hz)->excludes(run);
  declare_target(command, ab_test.target)->needs(run);
  declare_level(command, ab_test.level, "auto")->needs(run);
  for (CLI::Option* option :
       declare_running(command, ab_test.conditions.start, ab_test.conditions.cool_to_c,
                       ab_test.conditions.timeout_s, ab_test.state))
    option->needs(run);
  declare_output(command, options->destination.format, options->destination.path);
  return {
      .parser = &command,
      .run =
          [options](const Invocation& invocation) { return run_diff(*options, invocation.argv0); },
      .examples = {{"Compare two models",
                    "lmprof diff --run 'llama-bench -m a.gguf -r 1' 'llama-bench -m b.gguf -r 1'"},
                   {"Fail a build that is over 5% slower",
                    "lmprof diff before/ after/ --fail-above 5 --format md"}}};
}

Subcommand declare_tune(CLI::App& app) {
  auto options = std::make_shared<TuneOptions>();
  CLI::App& command =
      *app.add_subcommand("tune", "Find the best flags, build or quantisation of a plan");
  command.add_option("plan", options->plan, "The plan, in TOML")->type_name("PLAN");
  command
      .add_option("--from", options->from,
                  "Run nothing, and write a starting plan from this trace's findings")
      ->type_name("TRACE");
  declare_target(command, options->targets);
  declare_undecided_code(command, options->undecided_code);
  declare_running(command, options->start, options->cool_to_c, options->timeout_s, options->state);
  declare_output(command, options->destination.format, options->destination.path);
  return {.parser = &command,
          .run = [options](
                     const Invocation& invocation) { return run_tune(*options, invocation.argv0); },
          .examples = {{"Write a plan that tries what the findings advise",
                        "lmprof tune --from run.lmtrace -o plan.toml"},
                       {"Run it", "lmprof tune plan.toml"}},
          .details = "Several devices share the work."};
}

Subcommand declare_predict(CLI::App& app) {
  auto options = std::make_shared<PredictOptions>();
  CLI::App& command =
      *app.add_subcommand("predict", "Predict latency at other lengths, or of another model");
  predict::Question& question = options->question;
  command
      .add_option("traces", options->traces,
                  "Traces or folders, of one model and one set of settings")
      ->type_name("TRACE")
      ->required();
  a_count(command.add_option("--prompt", question.prompt, "Tokens in the prompt"))
      ->default_str("the most that were run");
  a_count(command.add_option("--generate", question.generate, "Tokens in the answer"))
      ->default_str("the most that were run, or 32 with --model");
  CLI::Option* model =
      command.add_option("--model", question.model, "A GGUF that was not run, or only its header")
          ->type_name("FILE");
  command
      .add_option("--weight-type", question.weight_type,
                  "As if its weights had this type, such as q8_0")
      ->type_name("TYPE")
      ->needs(model);
  command.add_option("--cache-type", question.cache_type, "The type of its KV cache")
      ->type_name("TYPE")
      ->default_str("the traces'")
      ->needs(model);
  a_count(command.add_option("--context", question.context, "The length of its context"))
      ->default_str("the traces'")
      ->needs(model);
  declare_output(command, options->destination.format, options->destination.path);
  return {.parser = &command,
          .run = [options](const Invocation&) { return run_predict(*options); },
          .examples = {{"From runs with prompts of several lengths",
                        "lmprof predict traces/ --prompt 2000 --generate 200"},
                       {"See whether a larger model fits, and how fast it would be",
                        "lmprof predict small.lmtrace --model large.gguf --context 8192"}}};
}

Subcommand declare_completions(CLI::App& app, const help::Program& program) {
  auto shell = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("completions", "Print a shell's completions for lmprof");
  one_of(command.add_option("shell", *shell, "The shell"), "SHELL", help::shell_names())
      ->required();
  return {.parser = &command,
          .run =
              [shell, &program](const Invocation&) {
                write_output(
                    "-", [&](std::ostream& out) { help::write_completions(out, *shell, program); });
                return 0;
              },
          .examples = {{"In ~/.bashrc", "source <(lmprof completions bash)"}},
          .details = "The .deb installs them itself."};
}

Subcommand declare_manual(CLI::App& app, const help::Program& program) {
  return {.parser = app.add_subcommand("manual", "Print the source of lmprof's man page"),
          .run =
              [&program](const Invocation&) {
                write_output("-", [&](std::ostream& out) { help::write_man_page(out, program); });
                return 0;
              },
          .examples = {{"Where `man lmprof` does not find it", "lmprof manual | man -l -"}}};
}

help::Flag describe(const CLI::Option& option) {
  help::Flag flag{.purpose = option.get_description(),
                  .usual = option.get_default_str(),
                  .is_required = option.get_required(),
                  .repeats = option.get_expected_max() > 1};
  for (const std::string& name : option.get_snames()) flag.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  for (const CLI::Option* other : option.get_needs()) flag.needs = other->get_name();
  if (option.get_expected_max() == 0) return flag;
  const std::string type = option.get_type_name();
  const std::size_t mark = type.find(kChoicesMark);
  flag.value = type.substr(0, mark);
  if (mark != std::string::npos)
    flag.choices = CLI::detail::split(type.substr(mark + kChoicesMark.size()), '|');
  return flag;
}

}  // namespace

std::vector<Subcommand> declare_commands(CLI::App& app, const help::Program& program) {
  std::vector<Subcommand> commands = {
      declare_record(app),         declare_report(app),
      declare_export(app),         declare_doctor(app),
      declare_validate(app),       declare_bench(app),
      declare_diff(app),           declare_tune(app),
      declare_predict(app),        declare_completions(app, program),
      declare_manual(app, program)};
  for (const Subcommand& command : commands)
    command.parser->prefix_command(!command.trailing_command.empty());
  return commands;
}

help::Command describe(const Subcommand& command) {
  const CLI::App& parser = *command.parser;
  help::Command described{.name = parser.get_name(),
                          .summary = parser.get_description(),
                          .details = command.details,
                          .trailing_command = command.trailing_command,
                          .examples = command.examples};
  for (const CLI::Option* option : parser.get_options()) {
    if (option == parser.get_help_ptr()) continue;
    (option->get_positional() ? described.arguments : described.flags).push_back(describe(*option));
  }
  return described;
}

}  // namespace lmprof::cli
