// Reads a trace that lmprof itself wrote, which must never be refused.
#pragma once

#include "fuzz/input.h"
#include "trace/reader.h"

namespace lmprof::fuzz {

inline trace::Damage damage_in(const MemoryFile& file) {
  trace::Reader reader(file.path());
  while (reader.next()) {
  }
  return reader.damage();
}

}  // namespace lmprof::fuzz
