// What lmprof.h calls while something records.
#pragma once

struct lmprof_api;

namespace lmprof::probe::markers {

const lmprof_api* api();

}  // namespace lmprof::probe::markers
