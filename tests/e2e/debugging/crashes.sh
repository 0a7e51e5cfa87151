#!/usr/bin/env bash
# hone map turns the crash log of an output into the original's, and a core dump has a whole backtrace.
. "$(dirname "$0")/common.sh"

line_of() { echo "crash.c:$(grep -n "/\* $1 \*/" "$SOURCES/crash.c" | cut -d: -f1)"; }
CALLS="load at .*$(line_of LOAD).*parse at .*$(line_of PARSE).*serve at .*$(line_of SERVE).*main at .*$(line_of MAIN)"

tune() { hone tune "$1" -o "$1.fast" --runs 0 "${@:2}" -- {} >/dev/null 2>&1; }
# crash FILE ARG...: runs it under one name, and prints both streams.
crash() {
  cp "$1" server
  ./server "${@:2}" 2>&1 || true
}
# The load address changes from run to run, but not the place in the page.
in_server() { grep server "$1" | sed -E 's/ -> .*//; s/0x[0-9a-f]{6,}([0-9a-f]{3})/\1/; s/ \(BuildId.*//'; }
expect_calls() { expect_match <(tr -d '\r' <"$1" | paste -sd' ') "$CALLS"; }

echo "glibc"
for flags in '-rdynamic' '-fno-pie -no-pie' ''; do
  # shellcheck disable=SC2086
  gcc -O1 -g $flags "$SOURCES/crash.c" -o app
  tune app --keep-calls
  crash app handler >old.log
  crash app.fast handler >new.log
  ! diff <(in_server old.log) <(in_server new.log) >/dev/null || die "the crash is not in a copy"
  hone map app.fast --name server <new.log >mapped
  diff <(in_server old.log) <(in_server mapped)
  expect_calls mapped
done

echo "other text passes through; CRLF and prefixes are kept"
printf 'text\r\n\0\xff [0x] (+0x) #1 0x\n\nno end' >noise
hone map app.fast <noise >mapped 2>said
cmp noise mapped
expect_match said 'the log has no address'
sed 's/^/Jan  1 00:00:00 host unit[7]: /; s/$/\r/' new.log | hone map app.fast --name server >mapped
expect_equal "$(grep -c $'^Jan  1 .*\r$' mapped)" "$(wc -l <new.log)"
expect_calls mapped

echo "in inlined code, stripped, with the original's debug information"
strip app -o bare
tune bare
crash bare.fast handler | hone map bare.fast --name server --debug-file app >mapped
expect_match mapped 'load at .*, inlined in parse'
expect_calls mapped

echo "the kernel"
tune app
# shellcheck disable=SC2016
gdb -q -batch -nx -ex run -ex 'printf "pc %lx\n", $pc' -ex 'info proc mappings' -ex 'gcore core' \
  --args ./app.fast crash >said 2>&1
pc=$(sed -n 's/^pc //p' said)
while read -r start end size offset _; do
  ((0x$pc < start || 0x$pc >= end)) || break
done < <(grep '^ *0x.*app.fast$' said)
for place in '' "$(printf '%x,' $((0x$pc - start + offset)))"; do
  echo "[  5.1] app.fast[9]: segfault at 0 ip 0000$pc sp 00007ffc00000000 error 4 in app.fast[$place${start#0x}+${size#0x}]" |
    hone map app.fast >mapped
  expect_match mapped "ip 0000.*$(address_of load app | tail -c 4) .* -> load at .*$(line_of LOAD)"
done

echo "core dumps"
gdb -q -batch -nx -ex backtrace ./app.fast core 2>&1 | sed -E 's/ \(.*\) at / at /' >frames
expect_calls frames
eu-stack --core core --executable app.fast -i -s | paste -sd' ' | sed -E 's/ +\// at \//g' >frames
expect_calls frames

echo "a sanitizer"
clang-22 -O1 -g -fsanitize=undefined -fno-sanitize=null -shared-libsan "$SOURCES/crash.c" -o app \
  -Wl,-rpath,"$(dirname "$(clang-22 -print-file-name=libclang_rt.ubsan_standalone-x86_64.so)")"
tune app --keep-calls
UBSAN_OPTIONS=symbolize=0 crash app crash | grep '^ *#' >old.log
UBSAN_OPTIONS=symbolize=0 crash app.fast crash | hone map app.fast | grep '^ *#' >mapped
diff <(in_server old.log) <(in_server mapped)
expect_calls mapped

echo "Rust"
rustc -O -g "$SOURCES/crash.rs" -o rust
strip rust -o bare
tune bare
RUST_BACKTRACE=full crash bare.fast panic | hone map bare.fast --debug-file rust >mapped
expect_match <(paste -sd' ' mapped) 'crash::pick.* at [^ ]*crash.rs:4.*crash::total.*crash::main.* at [^ ]*crash.rs:14'
