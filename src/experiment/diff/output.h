// The result of `lmprof diff`, as a document for people or as JSON.
#pragma once

#include "experiment/diff/comparison.h"
#include "report/document.h"

namespace lmprof::diff {

report::Document document_of(const Comparison& comparison);
std::string json_text_of(const Comparison& comparison);

}  // namespace lmprof::diff
