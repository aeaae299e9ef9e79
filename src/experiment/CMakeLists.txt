find_package(fmt REQUIRED)

foreach(folder lab bench diff predict tune validate)
  add_subdirectory(${folder})
endforeach()
