// Finds and maps the shared memory of the recorder that this process runs under. abi/locator.h
// describes how.
#pragma once

namespace lmprof::probe {

// `locator` is the value of abi::kSessionVariable. False, and silent, if it leads to no session.
bool attach_session(const char* locator);
// The locator that attach_session was given.
const char* session_locator();

}  // namespace lmprof::probe
