// All that the recorder, the analysis and the experiments know about an engine. Each folder here
// describes one, and fills in only the fields that it has a use for.
//
// The recorder is built for devices, so this folder needs nothing but the C++ runtime.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "engines/benchmark_plan.h"
#include "engines/ops.h"
#include "engines/remedy.h"

namespace lmprof::engines {

using Words = std::vector<std::string>;

// What `doctor` finds in a program's files, without running it.
struct ProgramFiles {
  std::string name;
  Words libraries;  // of those that any engine asks for
  // Whether it reaches the symbol by name, so that the probe can hook it.
  std::function<bool(const char* symbol)> has_slot;
  std::function<bool(std::string_view text)> mentions;
};

// What a recording of that program would show.
struct Outlook {
  std::string engine;
  std::string detail;
  std::string fix{};  // only if some detail is missing
  Words backends{};
};

// Where a command line runs one of the engine's programs, perhaps behind a launcher.
struct Invocation {
  std::size_t place = 0;
  bool has_subcommand = false;  // in the next word
  Words number_flags{};         // that take a setting in this program, and private text in others
  std::vector<int> ports{};     // that a server listens on by default, if not the engine's usual
};

// One run of the engine.
struct Setup {
  Words command;
  // A fact such as "settings.threads", as text. Empty if the trace lacks it.
  std::function<std::string(const std::string& key)> fact;
};

// A flag for `tune` to vary.
struct Parameter {
  std::string name;
  Words flags;            // all of its spellings
  std::string in_effect;  // where the command doesn't have it
  Words values;
};

struct Server {
  std::vector<int> ports;  // by default; several where that depends on its release
  const char* port_variable = nullptr;
  const char* key_variable = nullptr;
};

// A time that the engine keeps itself, and prints.
struct Timer {
  double ms = 0;
  double step_ms = 0;  // of its last digit
  std::optional<std::uint64_t> tokens;
};
using Timers = std::map<std::string, Timer>;  // by phase

struct Engine {
  std::string name;  // as the fact engine.name starts

  // Recording it, and `doctor`.
  bool is_seen_in_python = false;
  bool is_seen_through_library = false;
  std::map<std::string, std::string> environment;  // for the command, unless the user has set it
  Words libraries;                                 // how their file names start
  // A library that loads others from its own folder, and how their names start.
  std::map<std::string, std::string> plugins;
  std::optional<Outlook> (*examine)(const ProgramFiles&) = nullptr;

  // Its command lines. The lists of flags hold for every command, which may be a wrapper script.
  std::optional<Invocation> (*find_invocation)(const Words& command) = nullptr;
  bool (*is_program)(std::string_view name) = nullptr;  // which a trace may keep
  Words number_flags;                                   // whose numbers a trace may keep
  Words private_flags;                                  // whose values it must not
  Words prompt_flags;
  Words thread_flags;
  bool (*asks_for_gpu)(const Words& command) = nullptr;
  bool starts_other_engines = false;  // whose flags its user can't set

  Ops ops;
  // If it hands each op to the first provider that takes it: those that leave the op on the CPU.
  Words cpu_providers;
  // For one context, where its benchmarks' batches don't say what they are.
  std::unique_ptr<BenchmarkPlan> (*make_benchmark_plan)() = nullptr;

  // A remedy in the engine's own terms. Empty where the usual words will do.
  std::string (*advise)(const Remedy&, const Setup&) = nullptr;
  std::vector<Parameter> (*parameters_for)(Change, const Setup&) = nullptr;

  std::optional<Server> server;

  // For `validate`.
  bool can_switch_hooks = false;  // from token to token
  Timers (*timers_in)(const std::string& log) = nullptr;
};

}  // namespace lmprof::engines
