// Finds an inference engine's description (engine.h), by its name or from a command line.
#pragma once

#include "engines/engine.h"

namespace lmprof::engines {

const std::vector<Engine>& all();

// `name` is a trace's engine.name property. An unknown engine gets an empty description.
const Engine& named(std::string_view name);

struct Invoked {
  const Engine* engine;
  Invocation invocation;
};
// Finds the earliest word of the command that is a program of any engine.
std::optional<Invoked> invoked_by(const Words& command);

// The engine whose flags the user controls: the one called `name`, unless the command runs an
// engine that starts others, as ollama does.
const Engine& controlling_engine(std::string_view name, const Words& command);

// Whether any engine has the flag in that list.
bool any_lists(Words Engine::*list, std::string_view flag);

// Lists the engines for which `that` is true, as in "PyTorch, ONNX Runtime or IREE".
std::string names_of_those(bool (*that)(const Engine&), const std::string& conjunction);

}  // namespace lmprof::engines
