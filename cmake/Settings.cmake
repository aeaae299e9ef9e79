set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The build tree mirrors an installation, so lmprof finds its parts the same way in both:
# relative to its own executable.
set(LMPROF_PRIVATE_DIR lib/lmprof)
set(LMPROF_PRIVATE_OUTPUT ${PROJECT_BINARY_DIR}/${LMPROF_PRIVATE_DIR})

# A device's build is installed under a data folder, where `--on` looks for it.
set(LMPROF_INSTALL_DIR ${LMPROF_PRIVATE_DIR})
if(LMPROF_PARTS STREQUAL device)
  set(LMPROF_INSTALL_DIR lmprof/devices/${LMPROF_PLATFORM})
endif()

# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # GCC bug 105329: false alarms inside std::string
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND LMPROF_SANITIZE)
  add_compile_options(-Wno-deprecated-declarations)  # GCC 12's own headers use some
endif()
# Only for developers: a newer compiler's new warning must not stop a user's build.
if(NOT DEFINED CMAKE_COMPILE_WARNING_AS_ERROR)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ${LMPROF_TESTS})
endif()

if(LMPROF_SANITIZE)
  add_compile_options(-fsanitize=${LMPROF_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LMPROF_SANITIZE})
endif()

# One folder of src/ as a static library.
function(lmprof_library name)
  add_library(lmprof_${name} STATIC ${ARGN})
  target_include_directories(lmprof_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  lmprof_unity_build(lmprof_${name})
endfunction()

# A program that lmprof runs for what needs cpp-httplib, whose OpenSSL would slow every start. It
# lies beside the private folder and not in it, since `--on` copies all of that to a device.
set(LMPROF_HOST_DIR ${LMPROF_PRIVATE_DIR}-host)
function(lmprof_host_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LMPROF_HOST_DIR})
  add_dependencies(programs ${name})
  install(TARGETS ${name} RUNTIME DESTINATION ${LMPROF_HOST_DIR})
endfunction()
