# lmprof_embed(TARGET NAMESPACE NAME FILE...) defines `extern const char NAME[]` in the target, as
# the text of the files, one after the other. At build time this file runs as a script to do so.
if(CMAKE_SCRIPT_MODE_FILE)
  set(text "")
  foreach(file IN LISTS FILES)
    file(READ ${file} more)
    string(APPEND text "${more}")
  endforeach()
  file(WRITE ${OUTPUT} "namespace ${NAMESPACE} {\n"
                       "extern const char ${NAME}[] = R\"embedded(${text})embedded\";\n}\n")
  return()
endif()

function(lmprof_embed target namespace name)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/${name}.cpp)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DNAMESPACE=${namespace} -DNAME=${name}
            "-DFILES=${ARGN}" -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  set_source_files_properties(${output} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  target_sources(${target} PRIVATE ${output})
endfunction()
