#!/usr/bin/env bash
# Every instruction's inline frames equal llvm-symbolizer's, however the DWARF is kept.
. "$(dirname "$0")/../common.sh"
PATH=$HONE_BUILD/tests:$PATH

addresses() { objdump -d -j .text "$1" | sed -n 's/^ *\([0-9a-f]*\):\t.*/0x\1/p'; }

for compiler in "g++ -gdwarf-5" "g++ -gdwarf-4 -no-pie" "clang++-14 -gsplit-dwarf -g" \
  "clang++-14 -gmlt -fdebug-info-for-profiling"; do
  $compiler -O2 -ffunction-sections -c "$HERE/programs/inlined.cc" -o app.o
  $compiler -Wl,--gc-sections,--build-id app.o -o app
  addresses app >addresses.txt
  symbolize app <addresses.txt >frames.txt
  llvm-symbolizer-14 --no-demangle --output-style=JSON -e app <addresses.txt | jq -r '
    .Address as $address | .Symbol[] | select(.FileName | endswith("inlined.cc")) |
    "\($address) \(.FileName):\(.Line):\(.Column) \(.StartLine) \(.FunctionName)"' >expected.txt
  # LLVM also finds a line for the padding between functions.
  diff <(grep inlined.cc: frames.txt) <(grep -Ff <(cut -d' ' -f1 frames.txt) expected.txt)
  expect_match frames.txt '/inlined.cc:12:[0-9]+ 8 _ZNK6shapes3Box3sumEi$'
done

same_frames() { symbolize "$1" <addresses.txt | diff - frames.txt; }

for method in zlib zlib-gnu zstd; do
  objcopy --compress-debug-sections=$method app packed
  same_frames packed
done

objcopy --only-keep-debug --compress-debug-sections app app.debug
objcopy --strip-all --add-gnu-debuglink=app.debug app linked
same_frames linked

id=$(readelf -n app | awk '/Build ID/ { print $3 }')
mkdir -p "root/.build-id/${id:0:2}"
mv app.debug "root/.build-id/${id:0:2}/${id:2}.debug"
strip app -o stripped
HONE_DEBUG_PATH=/nowhere:$PWD/root same_frames stripped

expect_failure 1 'build it with -g' symbolize stripped
g++ -g "$HERE/programs/inlined.cc" -o app.debug
expect_failure 1 'app.debug, which is missing or from another build' symbolize linked
expect_failure 1 'not an ELF file' symbolize frames.txt
