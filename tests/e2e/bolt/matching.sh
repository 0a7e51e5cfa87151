#!/usr/bin/env bash
# fdata does not say which binary it is of. What does not fit is reported, and never does harm.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

build_app dispatch.c "$CC" -O2
from() { hone optimize app -p "$1" -o app.fast; }

cat app.fdata - >some.fdata <<'END'
1 gone 4 1 gone 9 0 70
1 main 0 1 exercise 0 0 5
1 exercise ffffffffffffffff 1 main 0 0 5
4 main 0 4 table 8 12
END
from some.fdata >/dev/null 2>warnings
expect_match warnings "^hone: warning: some.fdata: 3 of [0-9]+ entries do not match app: 1 match no function and 2 no instruction; the hottest is in gone$"
expect_sound app.fast

sed 's, twin_a/1 , twin_a/dispatch.c/1 ,g' app.fdata >by-file.fdata
from by-file.fdata >/dev/null 2>warnings
test ! -s warnings

rm app.fast
$CC -O0 -w "$PROGRAMS"/{dispatch,main}.c -o rebuilt
expect_failure 1 'app.fdata: it is a profile of another binary, as [0-9]+ of' hone optimize rebuilt -p app.fdata -o app.fast
"$TOOL-strip" app -o stripped
expect_failure 1 'give the binary with its symbols' hone optimize stripped -p app.fdata -o app.fast
head -c -5 app.fdata >cut.fdata
expect_failure 1 "cut.fdata: line $(wc -l <app.fdata) is cut short" from cut.fdata
printf -- '---\nheader:\n  profile-version: 1\n' >profile.yaml
expect_failure 1 'cut short' from profile.yaml
test ! -e app.fast

echo "wrong counts, offsets and targets cost only speed"
for ((seed = 1; seed <= ${SEEDS:-8}; seed++)); do
  awk -v seed=$seed 'BEGIN { srand(seed) }
    rand() < .1 { next }
    rand() < .1 { $3 = sprintf("%x", rand() * 64) }
    rand() < .1 { $6 = sprintf("%x", rand() * 64) }
    rand() < .1 && name { $5 = name }
    rand() < .1 { $8 = rand() < .5 ? "18446744073709551615" : 0 }
    { print; name = $2 }' app.fdata >wrong.fdata
  from wrong.fdata >/dev/null 2>&1
  expect_output app.test ./app.fast test
done
