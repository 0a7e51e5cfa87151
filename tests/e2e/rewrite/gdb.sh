#!/usr/bin/env bash
# In gdb, breakpoints by name and by line stop as they do in the original, with the same frames. A
# variable has its value or none.
. "$(dirname "$0")/common.sh"

# watch PROGRAM
watch() {
  gdb -q -batch -nx -iex 'set debuginfod enabled off' -x "$PROGRAMS/watch.py" \
    -ex "python watch('$PROGRAMS/debugged.cc')" "$1" >"$1.gdb" 2>errors
  expect_match "$1.gdb" 'exited with code 07'
  expect_no_match errors 'DW_|DWARF|Dwarf|Traceback'
  sed -n 's/^@stop.*/stop/p; s/^@frame //p' "$1.gdb" >"$1.frames"
  awk '$1 == "@stop" { stop++ }
    $1 == "@variable" && !seen[stop, $2]++ { $1 = stop ":" $2; $2 = ""; print }' "$1.gdb" >"$1.values"
}

# Fails on a value that differs from the original's, and if more than a tenth of them are lost.
compare_values() {
  awk 'NR == FNR { known[$1] = $0; count += !/\?$|optimized out/; next }
    /\?$|optimized out/ { next }
    known[$1] == $0 { same++; next }
    { print "wrong: " $0 ", not " known[$1]; wrong++ }
    END { exit wrong || same < 100 || same < 0.9 * count }' app.values "$1.values"
}

while read -ra build; do
  check_build debugged.cc "${build[@]}"
  optimize app --keep-calls --disable-pass tail-duplication,jump-threading
  watch ./app
  expect_match app.frames 'inner.* inlined'
  watch ./app.fast
  expect_in_copies 50
  diff app.frames app.fast.frames
  compare_values app.fast
done <<'END'
g++ -O2 -gdwarf-5
g++ -O2 -gdwarf-4 -fno-pie -no-pie -gz
clang++-14 -O2 -gdwarf-4
clang++-22 -O2 -gdwarf-5 -fuse-ld=lld -ffunction-sections
END
