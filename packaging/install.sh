#!/bin/sh
# Installs roundtable from a release's archive, after checking it against the release's checksums.
set -eu

# A release's own copy of this script has its address here.
from=
to=${HOME:+$HOME/.local/bin}

fail() {
  echo "install.sh: $*" >&2
  exit 1
}

# One function, so that a download that is cut short runs nothing.
main() {
  while [ $# -gt 0 ]; do
    case $1:${2:+given} in
      --from:given) from=${2%/} ;;
      --to:given) to=$2 ;;
      *) fail "Usage: install.sh [--from URL_OF_THE_RELEASE_FILES] [--to FOLDER]" ;;
    esac
    shift 2
  done
  [ -n "$from" ] || fail "This copy belongs to no release. Give the address of one's files with --from."
  [ -n "$to" ] || fail "HOME is not set. Give a folder with --to."
  command -v curl >/dev/null || fail "It needs curl. Install that first."

  system="$(uname -s) $(uname -m)"
  case $system in
    "Linux x86_64") target=x86_64-unknown-linux-gnu ;;
    "Linux aarch64") target=aarch64-unknown-linux-gnu ;;
    "Darwin arm64") target=aarch64-apple-darwin ;;
    *) fail "It has no archive for $system. Build roundtable with cargo, or on Windows unpack its archive." ;;
  esac
  archive=roundtable-$target.tar.gz
  [ ! -d "$to/roundtable" ] || fail "$to/roundtable is a folder. Move it, or give another folder with --to."

  mkdir -p "$to" || fail "Cannot make $to. Give another folder with --to."
  # Beside its place, so that the last step is a rename, which a running server survives.
  work=$(mktemp -d "$to/.roundtable-XXXXXX") || fail "Cannot write in $to. Give another folder with --to."
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' INT TERM
  for file in SHA256SUMS "$archive"; do
    curl --fail --silent --show-error --location --proto-redir =https --output "$work/$file" "$from/$file" ||
      fail "Cannot download $from/$file. Nothing was changed."
  done

  found=$(cd "$work" && if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi)
  grep -qxF "$found" "$work/SHA256SUMS" ||
    fail "$archive does not match its checksum. Nothing was changed; try again."
  tar -xzf "$work/$archive" -C "$work" roundtable
  version=$("$work/roundtable" --version) ||
    fail "The binary does not run here; on Linux it needs glibc 2.35. Nothing was changed. Build it with cargo."
  mv -f "$work/roundtable" "$to/roundtable"

  echo "Installed $version in $to."
  case :$PATH: in
    *:"${to%/}":* | *:"${to%/}/":*) ;;
    *) echo "That folder is not on your PATH. Add it, so that your coding agent finds roundtable." ;;
  esac
}

main "$@"
