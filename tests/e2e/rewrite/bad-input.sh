#!/usr/bin/env bash
# Each bad input gets a message that names the cause, and no output file.
. "$(dirname "$0")/common.sh"

# refused REGEX COMMAND ARG...
refused() {
  expect_failure 1 "$1" hone "${@:2}" -o out
  [[ ! -e out ]] || die "${*:2} left an output"
  expect_no_match failure.err 'Sanitizer|runtime error'
}

# refused_binary FILE REGEX
refused_binary() {
  refused "^hone: $1: .*$2" instrument "$1"
  refused "^hone: $1: .*$2" optimize "$1" -p app.profile
  expect_failure 1 "^hone: $1: .*$2" hone tune "$1" -o out -- true
}

# damage FILE OFFSET BYTES: a copy of the program, with other bytes there.
damage() {
  cp app "$1"
  printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

$CC -O2 -w "$PROGRAMS"/{dispatch,main}.c -o app
train app
optimize app

printf '#!/bin/sh\n' >script
refused_binary script 'a script'
$CC -c "$PROGRAMS/main.c" -o object.o
refused_binary object.o 'an object file'
touch empty
refused_binary empty 'empty'
refused_binary missing 'No such file'
damage riscv 18 '\xf3\x00'
refused_binary riscv 'architecture'
damage narrow 4 '\x01'
refused_binary narrow '32-bit'
for size in 40 200 5000 $(($(stat -c %s app) - 1)); do
  head -c $size app >short
  refused_binary short 'cut short'
done
damage inconsistent 62 '\xff\x7f'
refused_binary inconsistent 'inconsistent'
damage frames $((0x$(objdump -h app | awk '$2 == ".eh_frame" { print $6 }'))) '\xf0\xff\xff\x7f'
refused_binary frames 'eh_frame|unwind'
refused_binary app.counting "hone's own output.*instrumented"
refused_binary app.fast "hone's own output.*optimized"
strip app.fast
refused_binary app.fast "hone's own output"

$CC -O1 -w "$PROGRAMS"/{dispatch,main}.c -o other
hone merge app.profile -o merged >/dev/null
for profile in app.profile merged; do refused 'another binary' optimize other -p $profile; done
mkdir nothing
refused 'empty' optimize app -p empty
refused 'nothing: .*(no |empty)' optimize app -p nothing
refused 'script: .*profile' optimize app -p script
for profile in merged app.profile/*; do
  head -c $(($(stat -c %s "$profile") / 2)) "$profile" >half
  refused 'half: .*(cut|ends|damaged)' optimize app -p half
done

echo "a failure leaves an earlier output alone"
echo earlier >kept
expect_failure 1 'another binary' hone optimize other -p merged -o kept
expect_equal "$(<kept)" earlier
expect_failure 1 'no/out' hone optimize app -p merged -o no/out
expect_failure 2 '-o' hone instrument app
expect_failure 2 '-p' hone optimize app -o out
