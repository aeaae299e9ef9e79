// Describes whisper.cpp. Its ops are described in engines/ggml.
#include "engines/ggml/outlook.h"

namespace lmprof::engines::whisper {
namespace {

std::optional<Outlook> examine(const ProgramFiles& program) {
  if (!program.has_slot("whisper_full_with_state")) return std::nullopt;
  return ggml::outlook_for(program, "whisper.cpp", true);
}

}  // namespace

Engine describe() {
  return {.name = "whisper.cpp",
          .libraries = {"libwhisper", "librnwhisper"},
          .examine = examine,
          .number_flags = {"-t", "-d", "-bs", "-bo"},
          .other_short_flags = {"-ac",   "-dl", "-di", "-dtw", "-mc",  "-ml", "-nf",   "-nfa",
                                "-ng",   "-nt", "-of", "-oj",  "-ojf", "-on", "-osrt", "-otxt",
                                "-ovtt", "-pc", "-pp", "-ps",  "-sow", "-tp", "-tr",   "-vm"}};
}

}  // namespace lmprof::engines::whisper
