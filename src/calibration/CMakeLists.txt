lmprof_use_devices_libc()

# Two files, because the probe hooks the slots between a program and its libraries.
add_library(lmprof-calibration-engine SHARED engine.cpp)
target_link_libraries(lmprof-calibration-engine PUBLIC lmprof_abi)
add_executable(lmprof-calibration main.cpp)
target_link_libraries(lmprof-calibration PRIVATE lmprof-calibration-engine ${CMAKE_DL_LIBS})

set(parts lmprof-calibration lmprof-calibration-engine)
foreach(part ${parts})
  lmprof_for_musl(${part})
endforeach()
set_target_properties(${parts} PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT} LIBRARY_OUTPUT_DIRECTORY ${LMPROF_PRIVATE_OUTPUT}
  INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ${parts} DESTINATION ${LMPROF_INSTALL_DIR})
add_dependencies(programs ${parts})
