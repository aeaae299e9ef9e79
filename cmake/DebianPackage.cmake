# The .deb, which `scripts/build --deb` makes with cpack.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The lmprof maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for language models on unmodified engines")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "lmprof shows where each token's time, energy and memory went, says why, and\n"
    "helps to choose a better configuration. It needs no fork, no special build\n"
    "and no root.")
list(JOIN CPACK_DEBIAN_PACKAGE_DESCRIPTION "" CPACK_DEBIAN_PACKAGE_DESCRIPTION)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "adb, openssh-client")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

file(CONFIGURE OUTPUT debian_layout.cmake @ONLY CONTENT [[
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
# Debian's zsh does not look in site-functions under /usr.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(COPY_FILE ${share}/doc/lmprof/LICENSE ${share}/doc/lmprof/copyright)
execute_process(COMMAND gzip -9n ${share}/man/man1/lmprof.1 COMMAND_ERROR_IS_FATAL ANY)
# Whatever the builder's umask.
execute_process(COMMAND chmod -R a+rX,go-w ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
]])
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_BINARY_DIR}/debian_layout.cmake)
include(CPack)
