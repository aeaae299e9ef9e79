// How `lmprof validate` talks to the validation library (probe/validation), which the probe loads
// into the command. Environment variables say which experiment to run, and a text file gets the
// results.
#pragma once

namespace lmprof::abi {

inline constexpr char kValidationFile[] = "liblmprof-validation.so";
// Holds the path of the validation library.
inline constexpr char kValidationVariable[] = "LMPROF_VALIDATION_LIBRARY";
// Holds lines: the path of the file for the results, the experiment's name, and then one line for
// each kernel to duplicate. That has the number of copies, the op and the kernel's name, separated
// by tabs.
inline constexpr char kExperimentVariable[] = "LMPROF_EXPERIMENT";

// Each result is one line: one of these names, and then the fields that its comment lists. Times
// are nanoseconds of CLOCK_MONOTONIC. A kernel is given by its index in kExperimentVariable's list.
namespace experiments {

// The time of the decode call in four tokens: at kernel level, at phase level, without hooks, and
// without hooks again. Then the time of each of those four tokens as a whole.
inline constexpr char kTokenPairs[] = "pairs";
// The kernel; then the phase id and time of a plain token, one with duplicates, and a plain one.
inline constexpr char kCpuDuplicates[] = "ggml";
// The kernel, the copies and the time that they added; then the ids of three launches: the
// program's own, the one before the copies, and the last copy.
inline constexpr char kOpenClDuplicates[] = "opencl";
// Written by either duplication experiment: the kernel, and why it was not duplicated.
inline constexpr char kRefused[] = "refused";

}  // namespace experiments
}  // namespace lmprof::abi
