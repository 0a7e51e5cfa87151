#!/usr/bin/env bash
# Compiled code with BTI on and return addresses signed.
# targets: aarch64
. "$(dirname "$0")/common.sh"

echo 'void *__dso_handle __attribute__((visibility("hidden")));' >handle.c
while read -ra build; do
  echo "${build[*]}"
  guarded_library "$PROGRAMS/${build[0]}" "${build[@]:1}" handle.c
  check libpart.so linked
done <<'END'
dispatch.c
exceptions.cc -lstdc++ -mbranch-protection=bti+pac-ret+b-key+leaf
unwinding.c -fexceptions
END

echo "far from the original"
echo '__attribute__((used)) static char gap[200 << 20];' >gap.c
guarded_library "$PROGRAMS/exceptions.cc" handle.c gap.c -lstdc++
train libpart.so linked
optimize libpart.so
cp libpart.so.fast libpart.so
expect_same libpart.so.test 50 ./linked test
