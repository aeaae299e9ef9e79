# shellcheck shell=bash
# Installs Debian packages.

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ \
    (^|$'\n')installed ]]
}

# sudo may ask for a password only where someone is there to type it.
can_be_root() {
  ((EUID == 0)) && return
  have sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -q -y -o DPkg::Lock::Timeout=300 "$@"
}

# ensure_packages PACKAGE...: installs those that are missing. Where it can't, it names them and
# carries on, since they may have come some other way; callers then check with require_commands.
ensure_packages() {
  if ! have apt-get || ! have dpkg-query; then
    warn "this system has no apt; assuming that it has the equivalents of Debian's $*"
    return
  fi

  local package missing=()
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ! can_be_root; then
    warn "packages are missing, and installing them takes root. As root, run:" \
      "apt-get install ${missing[*]}"
    return
  fi
  say "Installing with apt: ${missing[*]}"
  # One unreachable source fails the update, yet the others may have all that is needed.
  apt_get update || warn "apt-get update failed; trying the package lists as they are"
  apt_get install --no-install-recommends "${missing[@]}" ||
    die "apt could not install ${missing[*]}; its output is above"
}

require_commands() {
  local name missing=()
  for name; do
    have "$name" || missing+=("$name")
  done
  ((${#missing[@]} == 0)) || die "not found on PATH: ${missing[*]}. Install them and run this again"
}

# The tests start sshd themselves, on loopback. Debian's package would also start it as a service on
# every interface, unless this file is there.
ensure_ssh_server() {
  [[ -x /usr/sbin/sshd ]] && return
  if can_be_root; then
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    say "Creating /etc/ssh/sshd_not_to_be_run, which keeps the SSH service off"
    "${sudo[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
  fi
  ensure_packages openssh-server
}

# unpack_package PACKAGE FOLDER
unpack_package() {
  local package=$1 folder=$2 partial=$2.partial
  [[ -d $folder ]] && return
  have apt-get || return
  say "Unpacking Debian's $package into $folder"
  rm -rf "$partial" && mkdir -p "$partial" && cd "$partial" || return
  # The package lists may be missing, or name a version that is gone.
  quietly apt-get download "$package" 2>/dev/null ||
    { can_be_root && apt_get update && quietly apt-get download "$package"; } || return
  dpkg-deb --extract ./*.deb files && mv files "$folder" && rm -r "$partial"
}

# ensure_unpacked PACKAGE: prints a folder that holds the package's files. Nothing is installed, and
# none of its scripts are run.
ensure_unpacked() {
  if ! locked "$1" unpack_package "$1" "$CACHE/$1"; then
    warn "could not download Debian's $1"
    return 1
  fi
  echo "$CACHE/$1"
}
