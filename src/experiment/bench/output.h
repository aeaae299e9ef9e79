// The result of `lmprof bench`, as a document for people or as JSON.
#pragma once

#include "experiment/bench/replay.h"
#include "report/document.h"

namespace lmprof::bench {

report::Document document_of(const Result& result);
std::string json_text_of(const Result& result);

}  // namespace lmprof::bench
