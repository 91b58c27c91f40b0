#!/bin/sh
# Stands first in a gemini seat's PATH as `git` and `grep`, and drops the matches in hidden files.
tool=${0##*/}
folder=${0%/*}
IFS= read -r PATH <"$folder/path"
if [ "$tool" = git ]; then
  [ "$1" = grep ] || exec git "$@"
  set -- -c core.quotePath=false -c grep.fullName=false -c color.grep=never "$@"
fi

# shellcheck disable=SC2016 # The dollars are awk's.
{ "$tool" "$@" || [ $? = 1 ] || echo failed; } |
  HERE=$(pwd -P) LIST=$folder/hidden TOOL=$tool LC_ALL=C command -p awk '
    BEGIN {
      while ((getline path < ENVIRON["LIST"]) > 0) hidden[tolower(path)]
      here = ENVIRON["HERE"] == "/" ? "" : ENVIRON["HERE"]
      is_git = ENVIRON["TOOL"] == "git"
    }
    $0 == "failed" && is_git { exit 3 }
    $0 == "failed" { print "(error):1:The search failed in part or whole. Is the pattern a POSIX extended one?"; next }
    # The line does not start with a plain path below this folder.
    is_git ? /^("|\.\.\/)/ : !sub(/^\.\//, "") { next }
    {
      line = tolower(here "/" $0)
      for (path in hidden) if (index(line, path "/") == 1 || index(line, path ":") == 1) next
      gsub(/\r/, " ")
      print
    }'

# If git fails, gemini tries grep. If that fails, it searches by itself, and nothing is dropped.
[ $? != 3 ] || exit 2
