#!/bin/sh
# Usage: embed.sh FILE...
# Prints the files' bytes, one after another, as the initializer of a C array.
set -eu
bytes=$(od -An -v -tu1 "$@")
printf '%s\n' "$bytes" | sed 's/[0-9][0-9]*/&,/g'
