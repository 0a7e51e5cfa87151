#!/usr/bin/env bash
# A runtime that looks up its own return addresses is refused, with or without symbols.
# plain-only
. "$(dirname "$0")/common.sh"

for tool in /usr/lib/go-1.19/bin/{go,gofmt}; do
  expect_failure 1 'a Go program' hone instrument "$tool" -o out
done
strip /usr/lib/go-1.19/bin/gofmt -o gofmt
expect_failure 1 'a Go program' hone instrument gofmt -o out

# The others are known by the tables that they keep.
echo 'int caml_frametable; int main() {}' | $CC -w -xc - -o ocaml
expect_failure 1 'OCaml program' hone instrument ocaml -o out
echo 'int stg_upd_frame_info; int main() {}' | $CC -w -xc - -o haskell
expect_failure 1 'GHC program' hone instrument haskell -o out
[[ ! -e out ]]
