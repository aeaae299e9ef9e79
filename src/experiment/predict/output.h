#pragma once

#include "experiment/predict/prediction.h"
#include "report/document.h"

namespace lmprof::predict {

report::Document document_of(const Prediction& prediction);
std::string json_text_of(const Prediction& prediction);

}  // namespace lmprof::predict
