// The names of the phases that analysis knows, and how it ranks them. A phase with any other name
// is added up in the same way, and listed last.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lmprof::analysis {

inline constexpr char kLoad[] = "load";
inline constexpr char kWarmup[] = "warmup";
inline constexpr char kTokenize[] = "tokenize";
inline constexpr char kPrefill[] = "prefill";
inline constexpr char kDecode[] = "decode";
inline constexpr char kMixed[] = "mixed";
inline constexpr char kSampling[] = "sampling";
inline constexpr char kDetokenize[] = "detokenize";
inline constexpr char kEvaluate[] = "evaluate";
inline constexpr char kEncode[] = "encode";
inline constexpr char kEmbed[] = "embed";
inline constexpr char kDraft[] = "draft";
inline constexpr char kDepthFill[] = "depth-fill";

inline constexpr int kUnranked = 100;

struct KnownPhase {
  const char* name = "";
  // Its place in a token's life, by which phases are listed.
  int order = kUnranked;
  // Whether it is part of the time that findings are weighed against. Mixed batches and drafts are
  // in it through their shares of prefill and decode.
  bool makes_output = false;
  // Its place among the phases whose ops an overview shows.
  int ops_order = kUnranked;
};

inline constexpr auto kKnownPhases = std::to_array<KnownPhase>({
    {.name = kLoad, .order = 1},
    {.name = kWarmup, .order = 2},
    {.name = kTokenize, .order = 3},
    {.name = "mel", .order = 4, .makes_output = true},
    {.name = kEncode, .order = 5, .makes_output = true, .ops_order = 6},
    {.name = kEmbed, .order = 5, .makes_output = true, .ops_order = 6},
    {.name = kPrefill, .order = 6, .makes_output = true, .ops_order = 2},
    {.name = kDecode, .order = 7, .makes_output = true, .ops_order = 1},
    {.name = kSampling, .order = 8, .makes_output = true},
    {.name = kDetokenize, .order = 9, .makes_output = true},
    {.name = kMixed, .ops_order = 3},
    {.name = kDraft, .ops_order = 8},
    {.name = kEvaluate, .makes_output = true, .ops_order = 5},
    {.name = "graph", .makes_output = true, .ops_order = 7},
    {.name = "diffusion-step", .makes_output = true, .ops_order = 4},
    {.name = "image-decode", .makes_output = true},
});

inline KnownPhase about_phase(std::string_view name) {
  const auto* const found = std::ranges::find(kKnownPhases, name, &KnownPhase::name);
  return found != kKnownPhases.end() ? *found : KnownPhase();
}

}  // namespace lmprof::analysis
