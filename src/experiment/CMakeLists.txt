find_package(fmt REQUIRED)

foreach(folder harness bench diff doctor predict tune validate)
  add_subdirectory(${folder})
endforeach()
