#!/usr/bin/env bash
# An installed hone finds its libraries wherever it is moved.
# plain-only
. "$(dirname "$0")/common.sh"

DESTDIR=$PWD/staged cmake --install "$HONE_BUILD" --prefix /first >/dev/null
mv staged/first moved
ln -s moved/bin/hone link-to-hone
read -ra FLAGS < <(./link-to-hone flags profile)
[[ ${FLAGS[*]} == *"$PWD/moved/"* ]] || die "${FLAGS[*]}"
expect_equal "$(./link-to-hone flags profile --json | jq -r '.flags | join(" ")')" "${FLAGS[*]}"
compile life -fprofile-generate
link life life.o
live profile 10 kill
expect_work 10 profile

rm -r moved/lib*
expect_failure 1 'libhone-profile.a: it is in neither' ./link-to-hone flags profile
expect_failure 2 "no library 'other'" hone flags other
expect_failure 2 "not 'riscv64'" hone flags profile --target riscv64
