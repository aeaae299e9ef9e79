# shellcheck shell=bash
# Paths, messages and locks. Every script sources this first.

ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
CACHE=$(realpath -ms -- "${LMPROF_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lmprof}")
readonly ROOT CACHE

# Presets and tool settings are found relative to the checkout.
cd "$ROOT" || exit

say() { printf '==> %s\n' "$*" >&2; }
warn() { printf '%s: warning: %s\n' "${0##*/}" "$*" >&2; }
have() { command -v "$1" >/dev/null; }

die() {
  printf '%s: error: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

bad_argument() {
  printf "%s: error: unexpected argument '%s'; see --help\n" "${0##*/}" "$1" >&2
  exit 2
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) && return
  printf '%s\n' "$output" >&2
  return 1
}

# locked NAME COMMAND...: runs the command in a subshell, one at a time for each name, because
# checkouts share the cache.
locked() (
  local name=$1
  shift
  mkdir -p "$CACHE/locks" || die "cannot write to $CACHE; set LMPROF_CACHE to another folder"
  exec 9>"$CACHE/locks/$name"
  if ! flock --nonblock 9; then
    say "Waiting for another script to finish with $name"
    flock 9
  fi
  "$@"
)
