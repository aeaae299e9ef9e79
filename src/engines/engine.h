// All that the recorder, the analysis and the experiments know about an engine. Each folder here
// describes one, and fills in only the fields that it has a use for.
//
// The recorder is built for devices, so this folder needs nothing but the C++ runtime.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "engines/benchmark_plan.h"
#include "engines/model_shape.h"
#include "engines/ops.h"
#include "engines/remedy.h"

namespace lmprof::engines {

using Words = std::vector<std::string>;

// What `doctor` finds in a program's files, without running it.
struct ProgramFiles {
  std::string name;
  Words libraries;  // file names of those of its libraries that some Engine lists
  // Whether the symbol is reached through dynamic linking, so that the probe can hook it.
  std::function<bool(const char* symbol)> has_slot;
  std::function<bool(std::string_view text)> mentions;
  // The names in the program's full symbol table, each followed by a zero byte. Empty if it is
  // stripped, or if this build of the probe can't patch functions' entries.
  std::string symbol_names;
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
  bool has_subcommand = false;  // the next word is a subcommand
  Words number_flags{};         // flags that take a number here, and private text in other programs
  std::vector<int> ports{};     // this server's default ports, if not the engine's usual ones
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
  std::string in_effect;  // its value when the command lacks the flag
  Words values;
};

struct Server {
  std::vector<int> ports;  // the default port; several if it depends on the release
  const char* port_variable = nullptr;
  const char* key_variable = nullptr;
};

// A duration that the engine measures and prints itself.
struct Timer {
  double ms = 0;
  double step_ms = 0;  // the resolution with which it was printed
  std::optional<std::uint64_t> tokens;
};
using Timers = std::map<std::string, Timer>;  // by phase

struct Engine {
  std::string name;  // the start of a trace's engine.name property

  // For recording the engine, and for `doctor`.
  bool is_seen_in_python = false;
  bool is_seen_through_library = false;
  std::map<std::string, std::string> environment;  // for the command, unless the user has set it
  Words libraries;                                 // prefixes of their file names
  // Maps a library that loads plugins from its own folder to the prefix of the plugins' names.
  std::map<std::string, std::string> plugins;
  // How those of its symbols start before which a build may put a prefix that ends in "_".
  std::string renamable_symbols{};
  // For `record --pid`: the probe is loaded into a process that has one of these, also prefixes.
  Words attachable_libraries{};
  std::optional<Outlook> (*examine)(const ProgramFiles&) = nullptr;

  // The engine's command lines. The flag lists apply to every command, since it may be a wrapper
  // script.
  std::optional<Invocation> (*find_invocation)(const Words& command) = nullptr;
  bool (*is_program)(std::string_view name) = nullptr;  // a trace may keep such a name
  Words number_flags;                                   // whose numbers a trace may keep
  Words private_flags;                                  // whose values it must not
  Words other_short_flags;  // a trace masks an unknown word with one dash, which may hold a value
  Words prompt_flags;
  Words thread_flags;
  bool obeys_omp_num_threads = false;
  bool (*asks_for_gpu)(const Words& command) = nullptr;
  bool starts_other_engines = false;  // and the user can't set those engines' flags

  Ops ops;
  // For an engine that assigns ops to execution providers: the providers that run on the CPU.
  Words cpu_providers;
  // Makes one context's plan. Set if the engine's benchmarks don't say what their batches are.
  std::unique_ptr<BenchmarkPlan> (*make_benchmark_plan)() = nullptr;

  // A remedy in the engine's own terms. Empty where usual_advice will do.
  std::string (*advise)(const Remedy&, const Setup&) = nullptr;
  std::vector<Parameter> (*parameters_for)(Change, const Setup&) = nullptr;

  std::optional<Server> server;
  ModelFiles model_files;

  // For `validate`.
  bool can_switch_hooks = false;  // on and off, from token to token
  Timers (*timers_in)(const std::string& log) = nullptr;
};

}  // namespace lmprof::engines
