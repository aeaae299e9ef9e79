# The target `utf8proc`, for which Debian has no CMake package.

find_path(UTF8PROC_HEADERS utf8proc.h REQUIRED)
# Static where possible: each shared library delays the start of `lmprof record`.
find_library(UTF8PROC_ARCHIVE NAMES libutf8proc.a utf8proc REQUIRED)
add_library(utf8proc UNKNOWN IMPORTED)
set_target_properties(utf8proc PROPERTIES
  IMPORTED_LOCATION ${UTF8PROC_ARCHIVE} INTERFACE_INCLUDE_DIRECTORIES ${UTF8PROC_HEADERS})
