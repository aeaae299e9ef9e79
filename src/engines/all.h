// Finding an engine's description.
#pragma once

#include "engines/engine.h"

namespace lmprof::engines {

const std::vector<Engine>& all();

// By the fact engine.name. An engine that is not known gets an empty description.
const Engine& named(std::string_view name);

struct Invoked {
  const Engine* engine;
  Invocation invocation;
};
// The first engine's program on the command line.
std::optional<Invoked> invoked_by(const Words& command);

// The engine of that name, unless the command runs another that started it.
const Engine& in_charge(std::string_view name, const Words& command);

// Whether any engine has the flag in that list.
bool any_lists(Words Engine::*list, std::string_view flag);

// Such as "PyTorch, ONNX Runtime or IREE".
std::string names_of_those(bool (*that)(const Engine&), const std::string& conjunction);

}  // namespace lmprof::engines
