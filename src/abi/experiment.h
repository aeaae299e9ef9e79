// How `lmprof validate` talks to the validation library (probe/validation), which the probe loads
// into the command. Environment variables say which experiment to run, and a text file gets the
// results.
#pragma once

namespace lmprof::abi {

inline constexpr char kValidationFile[] = "liblmprof-validation.so";
// Holds the path of the validation library.
inline constexpr char kValidationVariable[] = "LMPROF_VALIDATION_LIBRARY";
// Holds lines: the path of the file for the results, the experiment's name, and then one line for
// each kernel to check. That has an amount, the op and the kernel's name, separated by tabs. The
// amount is the number of copies, or the nanoseconds of a delay.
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
// For each token: the kernel that was delayed, or their number if none was; the number of the
// decode call; its phase id; and then the time that was spun in each kernel, or 0 if that says
// nothing.
inline constexpr char kCpuDelays[] = "ggml-delays";
// The kernel; then the launch id and the time of a shorter delay, and of a longer one.
inline constexpr char kOpenClDelays[] = "opencl-delays";
// Written by any experiment on kernels: the kernel, and why it gave no sample.
inline constexpr char kRefused[] = "refused";

}  // namespace experiments
}  // namespace lmprof::abi
