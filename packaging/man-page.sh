#!/usr/bin/env bash
# man-page.sh HONE OUT: fills hone.1.in from each command's --help, and so from its option table.
set -euo pipefail
hone=$1 out=$2
template=$(dirname "$0")/hone.1.in

help_to_roff() {
  sed 's/\\/\\e/g; s/-/\\-/g; s/`/\\(ga/g; s/'\''/\\(aq/g; s/^\./\\\&./' | awk '
    function verbatim(wanted) {
      if (wanted != in_verbatim) print wanted ? ".EX" : ".EE"
      in_verbatim = wanted
    }
    /^Usage: / { print ".SS " substr($0, 8); next }
    /^$/ { verbatim(0); blank = 1; next }
    /^Options:$/ { in_options = 1; next }
    /^Examples:$/ { in_options = 0; next }
    in_options && match($0, /^  (\\-., |    )\\-\\-[^ ]+( [A-Z][^ a-z]*)?/) {
      flags = substr($0, 1, RLENGTH)
      $0 = substr($0, RLENGTH + 1)
      sub(/^ +/, "", flags)
      if (flags ~ /\\-\\-help$/) next
      sub(/ [A-Z][^ ]*$/, "\\fI&", flags)
      print ".TP\n\\fB" flags "\\fR"
    }
    in_options { if (sub(/^ +one of/, "one of")) print ".br"; sub(/^ +/, ""); if (NF) print; next }
    { if (blank) print ".PP"; blank = 0; verbatim($0 ~ /^  /); print }
    END { verbatim(0) }'
}

# A command whose first word is a choice may have a --help for each choice.
describe() {
  local help choice
  help=$("$hone" "$1" --help)
  help_to_roff <<<"$help"
  [[ $help =~ ^Usage:\ hone\ $1\ ([a-z]+(\|[a-z]+)+) ]] || return 0
  for choice in ${BASH_REMATCH[1]//|/ }; do
    [[ $("$hone" "$1" "$choice" --help) == "$help" ]] || "$hone" "$1" "$choice" --help | help_to_roff
  done
}

{
  sed "/^@COMMANDS@$/,\$d; s/@VERSION@/$("$hone" --version)/" "$template"
  for command in $("$hone" --help | sed -n '/^Commands:/,/^$/ s/^  \([^ ]*\).*/\1/p'); do
    describe "$command"
  done
  sed '1,/^@COMMANDS@$/d' "$template"
} >"$out.part"
mv "$out.part" "$out"
