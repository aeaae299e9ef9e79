// Finds the shared memory of the recorder that this process runs under.
#pragma once

namespace lmprof::probe {

// `locator` is the value of abi::kSessionVariable. False, and silent, if it leads to no session.
bool attach_session(const char* locator);
// The one that was attached with.
const char* session_locator();

}  // namespace lmprof::probe
