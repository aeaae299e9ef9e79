// A dialect interprets the slices that one tool, such as PyTorch, writes to a Chrome trace. To add
// one, list it in chrome_trace.cpp.
#pragma once

#include <memory>

#include "import/traces/chrome_file.h"
#include "import/traces/conversion.h"

namespace lmprof::import {

// An event with a known length. A slice made from a begin and an end event has no arguments.
struct Slice {
  const ChromeEvent& event;
  std::int64_t begin;
  std::int64_t duration;

  Range on_its_thread(Conversion& conversion) const {
    return {conversion.thread(event.pid, event.tid), conversion.name(event.name), begin, duration};
  }
};

class Dialect {
 public:
  virtual ~Dialect() = default;
  // Returns whether the slice is this tool's. Slices come in any order.
  virtual bool take(const Slice& slice) = 0;
  virtual void finish(const ChromeFile& file) = 0;
};

std::unique_ptr<Dialect> make_kineto(Conversion& conversion);
std::unique_ptr<Dialect> make_mlc(Conversion& conversion);
std::unique_ptr<Dialect> make_onnx_runtime(Conversion& conversion);

}  // namespace lmprof::import
