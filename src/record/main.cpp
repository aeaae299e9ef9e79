// lmprof-recorder: the part of `lmprof record` that runs beside the engine. Its command line is
// private to lmprof.
#include <fcntl.h>

#include <cstdio>

#include "record/failure.h"
#include "record/recorder.h"

namespace lmprof::record {
namespace {

int run(const std::vector<std::string>& arguments) {
  RecordingPlan plan;
  plan.libraries = std::filesystem::absolute(arguments[0]).parent_path();
  FileDescriptor front;
  std::size_t next = 1;
  for (; next + 1 < arguments.size() && arguments[next] != "--"; next += 2) {
    const std::string& flag = arguments[next];
    const std::string& value = arguments[next + 1];
    if (flag == "--output") {
      plan.output = value;
    } else if (flag == "--level") {
      plan.level = value == "phase" ? abi::Level::kPhase : abi::Level::kKernel;
    } else if (flag == "--front") {
      front = FileDescriptor(std::stoi(value));
      fcntl(front.get(), F_SETFD, FD_CLOEXEC);
    } else {
      break;
    }
  }
  if (next + 1 >= arguments.size() || arguments[next] != "--") {
    throw Failure("the recorder is not meant to be run by hand. Use `lmprof record -- COMMAND`.");
  }
  plan.command.assign(arguments.begin() + static_cast<std::ptrdiff_t>(next) + 1, arguments.end());
  return record(plan, std::move(front));
}

}  // namespace
}  // namespace lmprof::record

int main(int argc, char** argv) {
  using namespace lmprof::record;
  try {
    return run({argv, argv + argc});
  } catch (const Failure& failure) {
    std::fprintf(stderr, "lmprof: %s\n", failure.what());
    return failure.exit_code();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lmprof: the recorder failed: %s\n", error.what());
    return kOwnFailure;
  }
}
