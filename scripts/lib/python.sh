# shellcheck shell=bash
# Keeps Python virtual environments in the cache. Needs apt.sh.

# pip does not compile what it installs, since most of it is never imported. Python must then be
# free to keep what it compiles.
unset PYTHONDONTWRITEBYTECODE

find_python() {
  local python
  for python in python3 /usr/bin/python3; do
    # Debian ships ensurepip apart from Python, and venv fails without it.
    "$python" -c 'import ensurepip, ssl, sys; assert sys.version_info >= (3, 11)' 2>/dev/null &&
      echo "$python" && return
  done
  return 1
}

# Prints a Python that can make virtual environments.
ensure_python() {
  find_python && return
  ensure_packages python3 python3-venv ca-certificates
  find_python || die "Python 3.11 or later, with its venv module, is needed as python3"
}

# The stamp is written last. Running Python catches a base interpreter that has since gone.
venv_is_whole() { [[ -e $1/.complete ]] && "$1/bin/python" -c '' 2>/dev/null; }

create_pip_venv() {
  venv_is_whole "$1" || { quietly "$2" -m venv --clear "$1" && touch "$1/.complete"; }
}

# create_empty_venv FOLDER: installing pip takes longer than installing most engines, so all
# environments of one Python borrow it from one more.
create_empty_venv() {
  local python lender
  python=$(ensure_python) || return
  lender=$CACHE/venv-pip-$("$python" -c 'import platform; print(platform.python_version())')
  locked pip create_pip_venv "$lender" "$python" &&
    quietly "$python" -m venv --clear --without-pip "$1" &&
    packages_of "$lender/bin/python" >"$(packages_of "$1/bin/python")/borrowed_pip.pth"
}

packages_of() { "$1" -c 'import sysconfig; print(sysconfig.get_path("platlib"))'; }

create_venv() {
  local venv=$1 file pip_options=()
  shift
  venv_is_whole "$venv" && return

  for file; do pip_options+=(--requirement "$file"); done
  say "Installing with pip into $venv: $(grep -hv '^#' "$@" | xargs)"
  [[ -z ${VENV_NOTE:-} ]] || say "$VENV_NOTE"
  create_empty_venv "$venv" &&
    quietly "$venv/bin/python" -m pip install --disable-pip-version-check --no-compile \
      "${pip_options[@]}" &&
    touch "$venv/.complete"
}

# ensure_venv NAME...: prints the Python of an environment that holds each
# scripts/requirements/NAME.txt. The folder is named by their content, so checkouts with different
# pins don't undo each other's work. VENV_NOTE is said before an install, and VENV_VARIANT tells
# apart two builds of the same requirements.
ensure_venv() {
  local name files=() digest venv
  for name; do files+=("$ROOT/scripts/requirements/$name.txt"); done
  digest=$(grep -hv '^#' "${files[@]}" | sha256sum)
  venv=$CACHE/venv-$1-${digest:0:12}${VENV_VARIANT:+-$VENV_VARIANT}
  if ! locked "${venv##*/}" create_venv "$venv" "${files[@]}"; then
    warn "could not set up $venv"
    return 1
  fi
  echo "$venv/bin/python"
}
