// What lmprof.h calls while something records.
#pragma once

struct lmprof_api;  // NOLINT(readability-identifier-naming): the C API's name

namespace lmprof::probe::markers {

const lmprof_api* api();

}  // namespace lmprof::probe::markers
