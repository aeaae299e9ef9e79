// The result of `lmprof tune`, as a document for people or as JSON.
#pragma once

#include "experiment/tune/tuner.h"
#include "report/document.h"

namespace lmprof::tune {

report::Document document_of(const Result& result);
std::string json_text_of(const Result& result);

}  // namespace lmprof::tune
