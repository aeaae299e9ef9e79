// The converters for other tools' trace formats. Their errors give the cause and the fix, and the
// caller adds the path.
#pragma once

#include "import/traces/conversion.h"
#include "import/traces/input_file.h"

namespace lmprof::import {

void convert_chrome_trace(InputFile& input, Conversion& conversion);

bool starts_like_etdump(InputFile& input);
// `tick_hz` is needed unless the times show their unit.
void convert_etdump(InputFile& input, std::optional<double> tick_hz, Conversion& conversion);

// False if no line of the file is one of LM-Meter's.
bool convert_lm_meter_log(InputFile& input, Conversion& conversion);

}  // namespace lmprof::import
