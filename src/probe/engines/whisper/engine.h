// Support for whisper.cpp. Loading and the mel spectrogram have functions of their own to hook. The
// passes of the encoder and the decoder are recognised from the library's calls to ggml.
#pragma once

#include "probe/engines/engine.h"
#include "probe/engines/ggml/graph_phases.h"

namespace lmprof::probe::whisper {

extern const HookTable kModelHooks;
extern const HookTable kPassHooks;
inline constexpr std::array kHookTables = {&kModelHooks, &kPassHooks};

std::optional<ggml::GraphPhase> read_graph(const void* function, ggml::Graph* graph);

inline constexpr Engine kEngine{.hooks = kHookTables,
                                .start = [] { ggml::add_graph_reader(read_graph); }};

}  // namespace lmprof::probe::whisper
