lmprof_use_devices_libc()

# Collectors: libraries that a GPU's own loader or driver loads, and that write to the probe's rings.
# OpenCL needs none. Its code, and cuda/cupti_hooks.cpp, are built into the probe by ../CMakeLists.txt.

set(layer vulkan/commands.cpp vulkan/instance.cpp vulkan/layer.cpp vulkan/pipelines.cpp
    vulkan/query_blocks.cpp vulkan/queue_clock.cpp vulkan/queues.cpp vulkan/submissions.cpp)

# On Android the layer is a part of the probe. Other builds declare this for the linter alone.
add_library(lmprof_android_vulkan STATIC EXCLUDE_FROM_ALL ${layer} vulkan/android_hooks.cpp)
target_link_libraries(lmprof_android_vulkan PRIVATE lmprof_abi)
lmprof_unity_build(lmprof_android_vulkan)
lmprof_bind_calls_locally(lmprof_android_vulkan)
lmprof_portable_headers(lmprof_android_vulkan vulkan/vk_layer.h vk_video)
if(LMPROF_LIBC STREQUAL bionic)
  target_link_libraries(lmprof-probe PRIVATE lmprof_android_vulkan)
  set_target_properties(lmprof-probe PROPERTIES LINKER_LANGUAGE CXX)
  return()
endif()

collector(lmprof-vulkan vkNegotiateLoaderLayerInterfaceVersion ${layer} vulkan/loader_protocol.cpp
  BORROWED gpu/device_work.cpp)
lmprof_unity_build(lmprof-vulkan)
lmprof_portable_headers(lmprof-vulkan vulkan/vk_layer.h vk_video)
set(manifests vulkan/implicit_layer.d)
configure_file(vulkan/lmprof_layer.json ${LMPROF_PRIVATE_OUTPUT}/${manifests}/lmprof_layer.json COPYONLY)
install(FILES vulkan/lmprof_layer.json DESTINATION ${LMPROF_INSTALL_DIR}/${manifests})

if(CMAKE_CROSSCOMPILING)
  return()
endif()
set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_PATH} /usr/local/cuda /opt/cuda)
find_path(CUDA_HEADERS cuda.h HINTS ${toolkits} PATH_SUFFIXES include)
find_path(CUPTI_HEADERS cupti.h HINTS ${toolkits} PATH_SUFFIXES include extras/CUPTI/include)
find_library(CUPTI_LIBRARY NAMES cupti libcupti.so.13 libcupti.so.12 HINTS ${toolkits}
             PATH_SUFFIXES lib64 lib extras/CUPTI/lib64)
if(CUDA_HEADERS AND CUPTI_HEADERS AND CUPTI_LIBRARY)
  collector(lmprof-cuda InitializeInjection
    cuda/activities.cpp cuda/collector.cpp cuda/cupti.cpp cuda/launches.cpp
    BORROWED gpu/device_work.cpp)
  lmprof_unity_build(lmprof-cuda)
  target_include_directories(lmprof-cuda SYSTEM PRIVATE ${CUDA_HEADERS} ${CUPTI_HEADERS})
  target_compile_definitions(lmprof-cuda PRIVATE LMPROF_TOOLKIT_CUPTI="${CUPTI_LIBRARY}")
else()
  message(STATUS "No CUDA toolkit with CUPTI was found, so CUDA kernels won't be timed. "
                 "Set CUDAToolkit_ROOT to use one.")
endif()
