// The probe's side of the public marker API: the table of functions that lmprof.h calls through
// while a recording runs.
#pragma once

struct lmprof_api;  // NOLINT(readability-identifier-naming): the C API's name

namespace lmprof::probe {

const lmprof_api* c_api();

}  // namespace lmprof::probe
