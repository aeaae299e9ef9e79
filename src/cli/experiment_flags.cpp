#include "cli/experiment_commands.h"
#include "cli/parsing.h"

namespace lmprof::cli {
namespace {

constexpr char kTargets[] = "ssh://[user@]host[:port] or adb://[serial]";

CLI::Validator a_count() { return CLI::Range(1, 10'000'000).description(""); }

void declare_destination(CLI::App& command, Destination& destination) {
  command.add_option("--format", destination.format, "[by the ending of -o, or else text]")
      ->check(CLI::IsMember({"text", "json", "md", "html"}));
  command.add_option("-o,--output", destination.path, "[standard output]")->type_name("FILE");
}

// The options of every command that runs experiments.
std::vector<CLI::Option*> declare_running(CLI::App& command, auto& start,
                                          std::optional<double>& cool_to_c, auto& timeout_s,
                                          lab::Keeping& keeping) {
  return {
      command
          .add_option("--start", start, "Whether the command's files are in the page cache [warm]")
          ->check(CLI::IsMember({"warm", "cold"})),
      command.add_option("--cool-to", cool_to_c, "Wait until the hottest sensor is down to this")
          ->type_name("CELSIUS")
          ->check(CLI::Range(1.0, 150.0).description("")),
      command.add_option("--timeout", timeout_s, "For one run, or one turn [10m]")
          ->type_name("TIME")
          ->transform(in_seconds()),
      command
          .add_option("--state", keeping.folder,
                      "Where traces, logs and builds are kept [lmprof-runs]")
          ->type_name("FOLDER"),
      command.add_flag("--fresh", keeping.is_fresh, "Don't go on from an earlier start")};
}

Subcommand declare_bench(CLI::App& app) {
  auto options = std::make_shared<BenchOptions>();
  bench::Request& request = options->request;
  CLI::App* command =
      app.add_subcommand("bench", "Replay conversations on a server, and measure each turn");
  command->add_option("conversations", request.conversations, "A JSON list of lists of prompts")
      ->type_name("FILE")
      ->required();
  command->add_option("--on", request.target, kTargets)->type_name("TARGET");
  command->add_option("--port", request.port, "The server's [its --port, or 8080]")
      ->type_name("N")
      ->check(CLI::Range(1, 65535).description(""));
  command->add_option("--model", request.model, "To ask for [the server's first]")
      ->type_name("NAME");
  command->add_option("--max-tokens", request.most_tokens, "Of an answer [256]")
      ->type_name("N")
      ->check(a_count());
  command->add_option("--limit", request.most_conversations, "Only so many conversations")
      ->type_name("N")
      ->check(a_count());
  CLI::Option* restart = command->add_flag("--restart", request.restarts,
                                           "Start the server anew for each conversation");
  command->add_option("--sustain", request.sustain_s, "Go on for so long, and show how speed sinks")
      ->type_name("TIME")
      ->transform(in_seconds())
      ->excludes(restart);
  command->add_option("--ready-timeout", request.ready_timeout_s, "For the server to start [5m]")
      ->type_name("TIME")
      ->transform(in_seconds());
  command->add_option("--level", request.level, "kernel also records each op [phase]")
      ->check(CLI::IsMember({"phase", "kernel"}));
  lab::Conditions& conditions = request.conditions;
  declare_running(*command, conditions.start, conditions.cool_to_c, conditions.timeout_s,
                  request.keeping);
  declare_destination(*command, options->destination);
  command->prefix_command();
  command->footer(
      "The server's command goes last, after --:\n  lmprof bench conversations.json -- "
      "llama-server -m model.gguf");
  return {command, [options](const Invocation& invocation) {
            options->request.command = invocation.command;
            return run_bench(*options, invocation.own_name);
          }};
}

Subcommand declare_diff(CLI::App& app) {
  auto options = std::make_shared<DiffOptions>();
  diff::Duel& duel = options->duel;
  CLI::App* command =
      app.add_subcommand("diff", "Say whether NEW is faster or slower than BASE, and why");
  command
      ->add_option("base", duel.base,
                   "A trace or a folder of them; with --run, a command in quotes")
      ->type_name("BASE")
      ->required();
  command->add_option("new", duel.now, "Likewise")->type_name("NEW")->required();
  const auto without_sign = [](std::string text) {
    if (text.ends_with('%')) text.pop_back();
    return text;
  };
  command
      ->add_option("--fail-above", options->question.fail_above_percent,
                   "Exit with 1 if NEW is worse by more")
      ->type_name("PERCENT")
      ->transform(without_sign)
      ->check(CLI::Range(0.0, 1e6).description(""));
  command
      ->add_option("--tolerance", options->question.tolerance_percent,
                   "Within which they are the same [2]")
      ->type_name("PERCENT")
      ->transform(without_sign)
      ->check(CLI::Range(0.0, 1e6).description(""));
  command->add_option("--metric", options->question.metric, "That the verdict is about [inference]")
      ->check(CLI::IsMember(diff::metric_names()));
  CLI::Option* run = command->add_flag("--run", options->runs,
                                       "Run two commands in turn until the answer is clear");
  command->add_option("--budget", duel.budget_s, "The longest to go on [2m]")
      ->type_name("TIME")
      ->transform(in_seconds())
      ->needs(run);
  command->add_option("--on", duel.target, kTargets)->type_name("TARGET")->needs(run);
  command->add_option("--level", duel.level, "phase leaves out the ops [kernel]")
      ->check(CLI::IsMember({"phase", "kernel"}))
      ->needs(run);
  for (CLI::Option* option :
       declare_running(*command, duel.conditions.start, duel.conditions.cool_to_c,
                       duel.conditions.timeout_s, duel.keeping))
    option->needs(run);
  declare_destination(*command, options->destination);
  command->footer(
      "Examples:\n  lmprof diff before/ after/ --fail-above 5 --format md\n"
      "  lmprof diff --run 'llama-bench -m a.gguf -r 1' 'llama-bench -m b.gguf -r 1'");
  return {command, [options](const Invocation& invocation) {
            return run_diff(*options, invocation.own_name);
          }};
}

Subcommand declare_tune(CLI::App& app) {
  auto options = std::make_shared<TuneOptions>();
  CLI::App* command =
      app.add_subcommand("tune", "Find the best flags, build or quantisation of a plan");
  command->add_option("plan", options->plan, "The plan, in TOML")->type_name("FILE");
  command
      ->add_option("--from", options->from,
                   "Run nothing, and write a starting plan from this trace's findings")
      ->type_name("TRACE");
  command->add_option("--on", options->targets, std::string(kTargets) + "; several share the work")
      ->type_name("TARGET")
      ->allow_extra_args(false);
  declare_running(*command, options->start, options->cool_to_c, options->timeout_s,
                  options->keeping);
  declare_destination(*command, options->destination);
  command->footer(
      "Example:\n  lmprof tune --from run.lmtrace -o plan.toml && lmprof tune plan.toml");
  return {command, [options](const Invocation& invocation) {
            return run_tune(*options, invocation.own_name);
          }};
}

Subcommand declare_predict(CLI::App& app) {
  auto options = std::make_shared<PredictOptions>();
  CLI::App* command = app.add_subcommand("predict", "Predict latency at lengths that were not run");
  command
      ->add_option("traces", options->traces,
                   "Traces or folders, of one model and one set of settings")
      ->type_name("TRACE")
      ->required();
  command
      ->add_option("--prompt", options->prompt, "Tokens in the prompt [the longest that was run]")
      ->type_name("N")
      ->check(a_count());
  command->add_option("--generate", options->generate, "Tokens in the answer [likewise]")
      ->type_name("N")
      ->check(a_count());
  declare_destination(*command, options->destination);
  command->footer(
      "Example:\n  lmprof predict short.lmtrace medium.lmtrace long.lmtrace --prompt 2000 "
      "--generate 200");
  return {command, [options](const Invocation&) { return run_predict(*options); }};
}

}  // namespace

std::vector<Subcommand> declare_experiments(CLI::App& app) {
  return {declare_bench(app), declare_diff(app), declare_tune(app), declare_predict(app)};
}

}  // namespace lmprof::cli
