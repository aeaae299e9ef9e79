// The table that lmprof.h calls through while something records.
#pragma once

struct lmprof_api;  // NOLINT(readability-identifier-naming): the C API's name

namespace lmprof::probe {

const lmprof_api* c_api();

}  // namespace lmprof::probe
