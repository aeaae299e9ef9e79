find_package(fmt REQUIRED)

foreach(folder harness bench diff predict tune validate)
  add_subdirectory(${folder})
endforeach()
