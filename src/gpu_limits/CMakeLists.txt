lmprof_use_devices_libc()

add_executable(lmprof-gpu-limits main.cpp opencl_reader.cpp vulkan_reader.cpp)
target_link_libraries(lmprof-gpu-limits PRIVATE lmprof_abi ${CMAKE_DL_LIBS})
target_compile_options(lmprof-gpu-limits PRIVATE -fno-exceptions)
lmprof_portable_headers(lmprof-gpu-limits CL/cl.h)
lmprof_portable_headers(lmprof-gpu-limits vulkan/vk_layer.h vk_video)
set_target_properties(lmprof-gpu-limits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT})
install(TARGETS lmprof-gpu-limits DESTINATION ${LMPROF_INSTALL_DIR})
add_dependencies(programs lmprof-gpu-limits)

# Compiled while configuring, so that the linters find it before any build.
set(shader ${CMAKE_CURRENT_BINARY_DIR}/read_shader.h)
find_program(GLSLANG glslangValidator NO_CMAKE_FIND_ROOT_PATH)
if(GLSLANG)
  execute_process(
    COMMAND ${GLSLANG} -V --vn kReadShader -o ${shader}.new ${CMAKE_CURRENT_SOURCE_DIR}/read.comp
    OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  file(COPY_FILE ${shader}.new ${shader} ONLY_IF_DIFFERENT)
else()
  message(STATUS "glslangValidator was not found, so a Vulkan device's memory won't be measured.")
  file(CONFIGURE OUTPUT ${shader} CONTENT "const uint32_t kReadShader[] = {0};\n")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS read.comp)
target_include_directories(lmprof-gpu-limits SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
