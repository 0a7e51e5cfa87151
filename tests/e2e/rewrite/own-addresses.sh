#!/usr/bin/env bash
# A function stays in the original if the program holds an address inside it.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

expect_pinned() {
  copied_functions app.fast >copies
  expect_match copies '^exercise$'
  expect_no_match copies '^(by_|beside_jumps)'
}

for flags in '-fPIE -pie' '-fno-pie -no-pie' -static '-fPIE -pie -fuse-ld=lld -B/usr/lib/llvm-22/bin'; do
  # shellcheck disable=SC2086
  check_build own_addresses.c "$CC" -O2 $flags
  expect_pinned
  check_stripped
done

echo "in a library"
"$CC" -O2 -w -fPIC -shared "$PROGRAMS/own_addresses.c" -o libpart.so
"$CC" "$PROGRAMS/main.c" ./libpart.so -o app
check libpart.so app

[[ $TARGET == x86_64 ]] || exit 0

check_build own_addresses.c "$CC" -O1 -fPIE -pie -mcmodel=large

# Nearly every function of these stays, or returns to the original.
counted_share=0 trained_share=0 untrained_share=0
expect_in_copies() { :; }
for flags in -O0 -O2 '-O2 -mcmodel=large' '-O2 -fno-pie -no-pie -fuse-ld=gold'; do
  # shellcheck disable=SC2086
  check_build deep_recursion.c "$CC" -fsplit-stack $flags
done
check_build deep_recursion.c clang-22 -O2 -fsplit-stack
check_stripped
check_build dispatch.c clang-22 -O2 -mspeculative-load-hardening
check_build exceptions.cc clang++-22 -O2 -mspeculative-load-hardening -fno-pie -no-pie
