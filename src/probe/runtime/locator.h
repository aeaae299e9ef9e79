// Finds and maps the shared memory of the recorder that this process runs under. abi/locator.h
// describes how.
#pragma once

namespace lmprof::probe {

// `locator` is the value of abi::kSessionVariable. False, and silent, if it leads to no session.
bool attach_session(const char* locator);
// The locator that attach_session was given.
const char* session_locator();
// The session's descriptor, which only `record --pid` keeps open. -1 if there is none, or if the
// program has closed it.
int kept_session_file();

}  // namespace lmprof::probe
