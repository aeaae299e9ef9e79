// The checks that diagnose a slow run. Each is in the file of its name, and returns a finding or no
// value.
#pragma once

#include "analysis/findings/evidence.h"

namespace lmprof::analysis::findings {

using Result = std::optional<Finding>;
using enum Finding::Bound;
using enum engines::Change;

Result adapter_overhead(const Evidence& run);
Result allocator_bound(const Evidence& run);
Result at_memory_roofline(const Evidence& run);
Result batch_cliff(const Evidence& run);
Result blocked_by_prompt(const Evidence& run);
Result cache_unused(const Evidence& run);
Result competing_load(const Evidence& run);
Result context_growth(const Evidence& run);
Result cpu_fallback(const Evidence& run);
Result cpu_features_unused(const Evidence& run);
Result firmware_throttling(const Evidence& run);
Result gpu_idle(const Evidence& run);
Result model_reloaded(const Evidence& run);
Result outside_the_model(const Evidence& run);
Result oversized_context(const Evidence& run);
Result oversubscribed(const Evidence& run);
Result prompt_reprocessed(const Evidence& run);
Result provider_fallback(const Evidence& run);
Result queueing(const Evidence& run);
Result shader_compilation(const Evidence& run);
Result slow_core_straggler(const Evidence& run);
Result slow_data_type(const Evidence& run);
Result slow_sampling(const Evidence& run);
Result small_batches(const Evidence& run);
Result speculation_loss(const Evidence& run);
Result thermal_throttling(const Evidence& run);
Result too_few_threads(const Evidence& run);
Result training_mode(const Evidence& run);
Result under_voltage(const Evidence& run);  // in firmware_throttling.cpp
Result weights_paging(const Evidence& run);

// In wasted_tokens.cpp.
Result beam_search(const Evidence& run);
Result padding(const Evidence& run);
Result past_the_end(const Evidence& run);

// In workload.cpp.
Result long_answers(const Evidence& run);
Result long_prompts(const Evidence& run);
Result one_at_a_time(const Evidence& run);

// The largest avoidable share that none of `found` explains, if it is unusually large.
Result largest_share(const Evidence& run, const std::vector<Finding>& found);

}  // namespace lmprof::analysis::findings
