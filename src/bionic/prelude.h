// Turns musl's headers into Bionic's, for the names in imports.txt. On 64-bit processors both
// libraries follow the kernel's structs and constants, so this holds only where they differ.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the libraries' names
#if !defined(_LIBCPP_BUILDING_LIBRARY)  // libc++'s sources would look for the NDK's headers
#define __BIONIC__ 1
#endif
#define __errno_location __errno

// Bionic's attributes of a mutex are a long, and musl's are half as large.
#define __DEFINED_pthread_mutexattr_t
#define pthread_mutexattr_t long
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
