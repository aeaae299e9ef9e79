// The result of `lmprof diff`, as a document for people or as JSON.
#pragma once

#include "experiment/diff/comparison.h"
#include "report/document.h"

namespace lmprof::diff {

report::Document document_of(const Comparison& comparison);
std::string json_text_of(const Comparison& comparison);

// For a gate that has no comparison, so that no earlier result is taken for this one's.
report::Document document_of_failure(const std::string& cause);
std::string json_text_of_failure(const std::string& cause);

}  // namespace lmprof::diff
