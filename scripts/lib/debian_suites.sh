# shellcheck shell=bash
# Unpacks packages of any Debian suite and architecture, without installing them. Needs apt.sh.

readonly DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the address from which this machine gets Debian's main archive.
# shellcheck disable=SC2016  # apt expands the field
debian_mirror() {
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m 1 .
}

# suite_sources MIRROR SUITE: prints a sources.list. Backports depend on their base suite.
suite_sources() {
  local suite
  for suite in $(printf '%s\n' "$2" "${2%-backports}" | uniq); do
    echo "deb [signed-by=$DEBIAN_KEYRING] $1 $suite main"
  done
}

# private_apt_get STATE ARCH ARGUMENT...: runs an apt-get that has its own sources and lists, and
# takes nothing to be installed. Only settings such as the proxy are the system's.
private_apt_get() {
  local state=$1 arch=$2
  shift 2
  cat >"$state/apt.conf" <<END
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Architectures;
APT::Architecture "$arch";
APT::Architectures { "$arch"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Debug::NoLocking "true";
Dir::Cache "$state";
Dir::Etc::Preferences "/dev/null";
Dir::Etc::PreferencesParts "$state/empty";
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::State "$state";
Dir::State::Status "$state/status";
END
  quietly apt-get -q -y --config-file "$state/apt.conf" "$@"
}

download_and_unpack_from_suite() {
  local suite=$1 arch=$2 folder=$3 state=$3.partial mirror archive
  shift 3
  [[ -d $folder ]] && return
  have apt-get && [[ -r $DEBIAN_KEYRING ]] || return
  # apt reports only the sources whose lists it has.
  mirror=$(debian_mirror) || { can_be_root && apt_get update && mirror=$(debian_mirror); } || return

  say "Unpacking $* for $arch from Debian $suite into $folder"
  rm -rf "$state" &&
    mkdir -p "$state"/{archives/partial,lists/partial,empty,files} &&
    touch "$state/status" &&
    suite_sources "$mirror" "$suite" >"$state/sources.list" &&
    private_apt_get "$state" "$arch" update --error-on=any &&
    private_apt_get "$state" "$arch" install --download-only --no-install-recommends \
      --target-release "$suite" "$@" || return
  for archive in "$state"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$state/files" || return
  done
  mv "$state/files" "$folder" && rm -r "$state"
}

# unpack_from_suite SUITE ARCH FOLDER PACKAGE...: makes FOLDER, an absolute path, with the files of
# the packages and of all that they depend on, the C library included. It does nothing if FOLDER is
# there. None of the packages' scripts are run, and the system's sources stay as they are.
unpack_from_suite() {
  locked "${3##*/}" download_and_unpack_from_suite "$@"
}
