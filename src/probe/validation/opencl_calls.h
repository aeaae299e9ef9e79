// How the experiments on OpenCL call the driver's own functions, which no hook sees.
#pragma once

#include "probe/gpu/opencl/driver.h"
#include "probe/hooks/module.h"

namespace lmprof::probe::validation {

// Why an experiment can't go on.
struct Refusal {
  const char* reason;
};

inline constexpr char kHasUserEvents[] =
    "the program has events of its own, so a wait for its queue might never end";

inline void check(cl_int error) {
  if (error != CL_SUCCESS) throw Refusal{"the driver refused a call"};
}

template <class Function>
Function* function_of(const Module& driver, const char* symbol) {
  Function* function = nullptr;
  if (!bind(driver, symbol, function)) throw Refusal{"the driver lacks a function that this takes"};
  return function;
}

}  // namespace lmprof::probe::validation

// For a class that has the Module in `driver_`.
#define LMPROF_DRIVER(function) function_of<decltype(function)>(driver_, #function)
