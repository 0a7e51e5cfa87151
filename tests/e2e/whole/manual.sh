#!/usr/bin/env bash
# plain-only
# The README's commands work as they stand, and every link in the manual leads somewhere.
. "$(dirname "$0")/../common.sh"
root=$(realpath "$TESTS/..")

cp "$root/examples/primes.c" app.c
gcc -O2 app.c -o app
install /dev/stdin train.sh <<<$'#!/bin/sh\nexec "${1:-./app}"'
mkdir tools
ln -s "$(command -v clang-14)" tools/clang
PATH=$WORK/tools:$PATH

# shellcheck disable=SC2016
sed -n '/^```sh$/,/^```$/ { /^```/d; p }' "$root/README.md" >commands.txt
while read -r command; do
  echo "\$ $command"
  case $command in
  # These would run the tests again, or change the machine. install/ has tests of their own.
  make*) (cd "$root" && MAKEFLAGS=-n eval "$command") >/dev/null ;;
  *' fast' | *' fast '*) ;; # bundle/manual.sh runs those, where installing is safe
  'hone tune'*) if can_mount; then eval "$command"; else eval "$command {}"; fi ;;
  *) eval "$command" ;;
  esac </dev/null
done <commands.txt
expect_equal "$(./app.fast)" "$(./app)"
expect_match <(llvm-profdata-14 show --all-functions app.profdata) is_prime
expect_match app.html '<title>'

anchors() { sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }
for page in "$root"/{README.md,CONTRIBUTING.md,docs/*.md}; do
  while IFS='#' read -r path anchor; do
    target=$(dirname "$page")/${path:-$(basename "$page")}
    [[ -e $target ]] || die "$page links to $path, which is missing"
    [[ -z $anchor ]] || expect_match <(anchors "$target") "^$anchor$"
  done < <(grep -oP '\]\(\K[^)]+' "$page")
  [[ $page != */docs/* ]] || expect_match "$root/README.md" "\(docs/${page##*/}\)"
done
