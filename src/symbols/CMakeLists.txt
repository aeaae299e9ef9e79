lmprof_library(symbols elf_image.cpp function_name.cpp symbol_table.cpp twins.cpp)
target_link_libraries(lmprof_symbols PUBLIC lmprof_posix)
