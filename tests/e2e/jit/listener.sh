#!/usr/bin/env bash
# targets: x86_64 aarch64
# plain-only
# The listener gives each byte of each function the line that llvm-symbolizer finds in the program.
. "$(dirname "$0")/../common.sh"
export JITDUMPDIR=$WORK

root=$TESTS/..
$CC -D_GNU_SOURCE -I"$root"/{include,src,runtime} -idirafter /usr/include \
  "$HERE/programs/load_object.c" "$root"/runtime/jit/*.c -o load_object

mkdir sources
cp "$TESTS/e2e/symbolizer/programs/inlined.cc" sources
for compiler in "$CXX -gdwarf-5" "$CXX -gdwarf-3 -ffunction-sections" "$CXX -gdwarf-4 -gdwarf64" \
  "clang++-14 --target=$TARGET-linux-gnu -gdwarf-"{4,5}; do
  $compiler -O2 -fPIE -c sources/inlined.cc -o app.o
  $CXX app.o -o app
  dump=$(run ./load_object app.o)
  "$HONE_BUILD/tests/jitdump_lines" "$dump" | sort >ours.txt

  # Every function of the object, static ones too, once each.
  llvm-nm-14 -S -t d app.o | awk '$3 ~ /^[tTW]$/ && NF == 4 { print $4 }' >names.txt
  llvm-nm-14 -S -t d app | grep -Fwf names.txt |
    awk '{ for (i = 0; i < $2; i++) print $4, i, $1 + i }' >bytes.txt
  awk '{ printf "0x%x\n", $3 }' bytes.txt |
    llvm-symbolizer-14 -e app --no-inlines --functions=none --output-style=GNU |
    sed 's/ (disc.*//' | paste -d' ' <(cut -d' ' -f1,2 bytes.txt) - | sort | diff ours.txt -
  expect_match ours.txt "^main 0 $WORK/sources/inlined.cc:2[0-9]$"
done

machines=(x86_64 62 aarch64 183)
[[ " ${machines[*]} " == *" $TARGET $(od -An -j12 -N4 -tu4 "$dump" | xargs) "* ]]
