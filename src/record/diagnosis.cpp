#include "record/diagnosis.h"

#include "record/elf_file.h"

namespace lmprof::record {

std::string explain_empty_recording(const std::string& program, const abi::SessionHeader& session) {
  const std::string name = std::filesystem::path(program).filename();
  const std::string rebuild =
      "a build with shared libraries, as llama.cpp's default is (-DBUILD_SHARED_LIBS=ON), or link "
      "liblmprof.a (see docs/markers.md).";
  const bool sees_gpus = session.hooks == abi::Level::kKernel;
  const std::string level = sees_gpus ? "" : " GPU work is recorded only at --level kernel.";
  if (session.engine_processes > 0) {
    return "An engine or a GPU library was there, but nothing was loaded or evaluated. Check the "
           "command's own output and arguments." +
           level;
  }
  if (session.processes > 0 && name.starts_with("python")) {
    return "No engine, no marker and no GPU work was found in " + name + "." + level +
           " lmprof can't see PyTorch, ONNX Runtime or IREE in a Python that is started with -E, "
           "-I or -S, or has no "
           "ctypes module.";
  }
  if (session.processes > 0) {
    return "No engine, no marker and no GPU work was found in " + name +
           " or the processes it started." + level +
           " lmprof sees ggml, TVM and ONNX Runtime through their libraries: if they are linked in "
           "statically, use " +
           rebuild +
           " If a launcher clears the environment or leaves the engine in the background, put "
           "lmprof after it.";
  }
  if (const auto file = ElfFile::read(find_program(program)); file && file->interpreter.empty()) {
    return name + " is statically linked, so lmprof's probe could not be loaded into it. Use " +
           rebuild;
  }
  return "lmprof's probe was not loaded into " + name +
         ". That happens with setuid programs and with those built for another architecture or C "
         "library. Record the engine's own program directly.";
}

std::vector<std::string> explain_missed_programs(const SessionMemory& session) {
  std::vector<std::string> notes;
  for (const abi::NameId program : session.header().started_without_probe) {
    if (program == 0) continue;
    notes.push_back(std::string(session.name(program)) + " was started without LD_PRELOAD or " +
                    abi::kSessionVariable +
                    ", so it was not recorded. If it runs an engine, pass those variables on.");
  }
  if (const abi::NameId program = session.header().taken_by_another_lmprof) {
    notes.push_back(std::string(session.name(program)) +
                    " ran under another lmprof, so its work is in that trace and not in this one.");
  }
  return notes;
}

std::string explain_empty_app(const abi::SessionHeader& session) {
  if (session.processes == 0)
    return "The app did not load lmprof's probe. That takes Android 11 or later, and a 64-bit app.";
  return "The app ran no engine that lmprof can see. Make it generate while the recording runs, "
         "and build it with the engine's shared libraries.";
}

}  // namespace lmprof::record
