# What is installed beside the programs: the manual, the licences, the man page and the completions.

set(doc share/doc/lmprof)
install(FILES LICENSE README.md DESTINATION ${doc})
install(DIRECTORY docs examples DESTINATION ${doc})

# The libraries that are compiled into the programs, where Debian has their terms.
foreach(package libboost-dev libcapstone-dev libcli11-dev libdw-dev libeigen3-dev libelf-dev libfmt-dev
        libflatbuffers-dev libprotozero-dev libsqlite3-dev libtomlplusplus-dev libutf8proc-dev libzstd-dev
        nlohmann-json3-dev node-d3 rapidjson-dev zlib1g-dev)
  install(FILES /usr/share/doc/${package}/copyright
          DESTINATION ${doc}/licences RENAME ${package} OPTIONAL)
endforeach()

# lmprof writes the rest itself, so it must be able to run here.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# pip puts a wheel's data under the environment's prefix, where man and the shells look.
set(share share)
if(SKBUILD_DATA_DIR)
  set(share ${SKBUILD_DATA_DIR}/share)
endif()

# install_output_of(PATH ARGUMENT...) installs what lmprof prints, as PATH under share.
function(install_output_of path)
  set(output ${PROJECT_BINARY_DIR}/share/${path})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${folder})
  add_custom_command(OUTPUT ${output} COMMAND lmprof ${ARGN} > ${output} DEPENDS lmprof VERBATIM)
  target_sources(manual PRIVATE ${output})
  install(FILES ${output} DESTINATION ${share}/${folder})
endfunction()

add_custom_target(manual ALL)
add_dependencies(programs manual)
install_output_of(man/man1/lmprof.1 manual)
install_output_of(bash-completion/completions/lmprof completions bash)
install_output_of(zsh/site-functions/_lmprof completions zsh)
install_output_of(fish/vendor_completions.d/lmprof.fish completions fish)
