// How `lmprof validate` talks to its examiner, a library that the probe loads into the command.
#pragma once

namespace lmprof::abi {

// The path of the library.
inline constexpr char kExaminerVariable[] = "LMPROF_EXAMINER";
// Lines: the file that results are appended to, the experiment, then for each kernel to duplicate
// its copies, op and name, with tabs between them.
inline constexpr char kExperimentVariable[] = "LMPROF_EXPERIMENT";

// A result is a line that starts with the name of its experiment. Times are nanoseconds of
// CLOCK_MONOTONIC, and a kernel is its place in the list.
namespace experiments {

// The decode call at kernel level, at phase level, unhooked and unhooked again. Then the whole
// token, likewise.
inline constexpr char kTokenPairs[] = "pairs";
// The kernel; then the phase id and time of a plain token, one with duplicates, and a plain one.
inline constexpr char kCpuDuplicates[] = "ggml";
// The kernel, the copies and the time that they added; then the launch ids of the program's own,
// of the one before the copies, and of the last copy.
inline constexpr char kOpenClDuplicates[] = "opencl";
// In either of those: the kernel, and why it was not duplicated.
inline constexpr char kRefused[] = "refused";

}  // namespace experiments
}  // namespace lmprof::abi
