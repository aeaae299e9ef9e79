#include "probe/engines/onnxruntime/python.h"

namespace lmprof::probe::onnxruntime {

void* find_python_function(std::string_view) { return nullptr; }

}  // namespace lmprof::probe::onnxruntime
