// What the C++ headers of a GCC for glibc mention, and musl lacks. The probe uses none of it.
#define __GLIBC_PREREQ(major, minor) 0
#define __locale_t locale_t
extern "C" int pthread_cond_clockwait(...);
