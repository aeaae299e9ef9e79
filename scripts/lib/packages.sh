# shellcheck shell=bash
# Makes the packages, in build/dist. Needs cmake.sh and python.sh.

readonly DIST=build/dist

# build_programs [PACKAGE...]: the release build, with more packages installed in the same go.
build_programs() {
  ensure_build_tools "$@"
  configure release
  build release --target programs
}

# install_for_device PRESET DATA_FOLDER: builds the probe and the recorder, and installs them in
# DATA_FOLDER/lmprof/devices.
install_for_device() {
  configure "$1"
  build "$1" --target programs
  quietly cmake --install "build/$1" --prefix "$2" --strip
}

# carry_device_builds PREFIX: adds the builds for phones and boards to an installation. They come
# last, since auditwheel and dpkg-shlibdeps would look for their libraries on this machine.
carry_device_builds() {
  local preset
  for preset in "${CROSS_PRESETS[@]}"; do install_for_device "$preset" "$ROOT/$1/lib"; done
  chmod -R a+rX,go-w "$1/lib/lmprof/devices"
}

build_wheel() {
  local python
  # shellcheck disable=SC2119  # no packages beyond the build's own
  ensure_build_tools
  python=$(ensure_venv wheel)
  say "Building the wheel"
  rm -rf build/unrepaired build/repaired "$DIST"/*.whl
  quietly "$python" -m pip wheel --no-build-isolation --no-deps --wheel-dir build/unrepaired .
  PATH=${python%/*}:$PATH quietly auditwheel repair --wheel-dir build/repaired build/unrepaired/*.whl
  quietly "$python" -m wheel unpack --dest build/repaired build/repaired/*.whl
  carry_device_builds build/repaired/*/lmprof/native
  mkdir -p "$DIST"
  quietly "$python" -m wheel pack --dest-dir "$DIST" build/repaired/*/
  say "Install it with: pip install $(echo "$DIST"/*.whl)"
}

build_deb() {
  build_programs dpkg-dev file
  require_commands cpack dpkg-shlibdeps file
  say "Building the .deb"
  rm -rf build/deb "$DIST"/*.deb
  quietly cpack --config build/release/CPackConfig.cmake -B "$ROOT/build/deb"
  local files=build/deb/files kilobytes
  dpkg-deb --raw-extract build/deb/*.deb $files
  carry_device_builds $files/usr
  (cd $files && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
  kilobytes=$(du -sk $files/usr | cut -f 1)
  sed -i "s/^Installed-Size:.*/Installed-Size: $kilobytes/" $files/DEBIAN/control
  mkdir -p "$DIST"
  quietly dpkg-deb --root-owner-group -Zgzip --build $files "$DIST"
  say "Install it with: apt install ./$(echo "$DIST"/*.deb)"
}

# The libraries of a program, but for the C and C++ runtimes, which every system has.
libraries_to_carry() {
  ldd "$1" | sed -n 's/.* => \(.*\) (0x.*/\1/p' | { grep -vE '/lib(c|m|gcc_s|stdc\+\+)\.so' || true; }
}

# carry_libraries PREFIX: copies in what the host's programs need, with its licences. What runs on a
# device, in lib/lmprof, needs nothing.
carry_libraries() {
  local prefix=$1 program library package
  local folder=$prefix/lib/lmprof-host
  for program in "$prefix/bin/lmprof" "$folder"/lmprof-*; do
    while IFS= read -r library; do
      cp "$library" "$folder"
      package=$(dpkg-query --search "*/${library##*/}" 2>/dev/null | sed -n '1s/[:,].*//p') || true
      [[ ! -f /usr/share/doc/$package/copyright ]] ||
        install -D -m 644 "/usr/share/doc/$package/copyright" \
          "$prefix/share/doc/lmprof/licences/$package"
    done < <(libraries_to_carry "$program")
    # RPATH, unlike RUNPATH, also serves the libraries' own needs, and an engine's LD_LIBRARY_PATH
    # can't override it.
    # shellcheck disable=SC2016  # for the loader to expand
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib/lmprof-host:$ORIGIN' "$program"
  done
}

build_tarball() {
  build_programs patchelf
  require_commands patchelf
  local name
  name=$(build/release/bin/lmprof --version | tr ' ' -)-linux-$(uname -m)
  say "Building the tarball"
  rm -rf build/tarball "$DIST"/*.tar.gz
  quietly cmake --install build/release --prefix "$ROOT/build/tarball/$name" --strip
  carry_libraries "build/tarball/$name"
  carry_device_builds "build/tarball/$name"
  mkdir -p "$DIST"
  tar --create --gzip --file "$DIST/$name.tar.gz" --owner 0 --group 0 --mode a+rX,go-w \
    --directory build/tarball "$name"
  say "Unpack $DIST/$name.tar.gz anywhere, and run $name/bin/lmprof"
}
