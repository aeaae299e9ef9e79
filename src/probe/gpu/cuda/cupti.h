// CUPTI's functions, from a library that is found at run time.
#pragma once

#include <cupti.h>

#include <optional>
#include <string>

namespace lmprof::probe::gpu::cuda {

struct Cupti {
  // Returns nullopt, with the reason in `why_not`, if no library that this build understands is
  // found.
  static std::optional<Cupti> load(std::string& why_not);
  std::string describe(CUptiResult result) const;

  decltype(&cuptiGetResultString) result_string;
  decltype(&cuptiGetCallbackName) callback_name;
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiUnsubscribe) unsubscribe;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiActivityRegisterTimestampCallback) set_clock;
  decltype(&cuptiActivityRegisterCallbacks) set_buffers;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityGetNextRecord) next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records;
  decltype(&cuptiActivityFlushAll) flush;
};

}  // namespace lmprof::probe::gpu::cuda
