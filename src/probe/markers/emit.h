// `record --emit`: the probe stands where a program's own ITT or NVTX would, and calls the tool.
#pragma once

namespace lmprof::probe::markers {

// Sets the runtime's mirror if the session asks for one. The tool is loaded when first needed.
void start_emitting();

}  // namespace lmprof::probe::markers
