#!/usr/bin/env bash
# Symbolizers give each instruction of a copy the frames of its origin, for each form of DWARF, and
# the code is the same without DWARF.
# targets: x86_64 aarch64
# sanitized-targets: x86_64
. "$(dirname "$0")/common.sh"

# Lists "ADDRESS MNEMONIC" for the instructions that a copy keeps as they are.
instructions() {
  "$TOOL-objdump" -d --no-show-raw-insn "$@" |
    awk '$1 ~ /^[0-9a-f]+:$/ && $2 ~ /^(and|sub|xor|shl|shr|lsl|lsr|push|pop|imul|mul|madd|stp|ldp|ret)$/ {
      print "0x" substr($1, 1, length($1) - 1), $2 }'
}

check_map() {
  instructions -j .hone.text app.fast >copies
  (($(wc -l <copies) > 30)) || die "few instructions were copied"
  cut -d' ' -f1 copies | tee new | xargs hone map app.fast >old
  instructions app | sort >originals
  cut -d' ' -f2 copies | paste -d' ' old - | sort -u | comm -23 - originals >strays
  expect_no_match strays .
}

builds="$CXX -O2 -gdwarf-5
$CXX -O2 -gdwarf-4 -gz -fno-pie -no-pie"
[[ $TARGET != x86_64 ]] || builds+="
g++ -O0 -gdwarf-5
g++ -O3 -gdwarf-5 -flto
g++ -O2 -gdwarf-4 -fdebug-types-section -g3
g++ -O2 -gdwarf-5 -gsplit-dwarf
g++ -O2 -gdwarf-4 -gsplit-dwarf
clang++-14 -O1 -gdwarf-5
clang++-22 -O2 -gdwarf-4 -fno-pie -no-pie
clang++-22 -O2 -gline-tables-only -fuse-ld=lld -gz=zstd
clang++-22 -O2 -gdwarf-5 -gsplit-dwarf"

while read -ra build; do
  build_debugged "${build[@]}"
  train app
  optimize app
  # The others misread some of the originals.
  tools=()
  [[ ${build[*]} == clang*dwarf-5* || ${build[*]} == *split* ]] || tools+=(addr2line)
  [[ ${build[*]} == clang* || ${build[*]} == *split* ]] || tools+=(eu-addr2line)
  compare_frames app app.fast "${tools[@]}" | tee compared
  [[ ${build[*]} == *-O0* ]] || expect_no_match compared '; 0 are inlined'
  expect_valid_dwarf app app.fast
  check_map
  instructions -j .text app.fast | sort | comm -12 - originals | cut -d' ' -f1 >kept
  diff <(llvm-addr2line-22 -fi -e app <kept) <(llvm-addr2line-22 -fi -e app.fast <kept)

  "$TOOL-objcopy" --strip-debug app bare
  hone optimize bare -p app.profile -o bare.fast >/dev/null
  expect_equal "$(new_code bare.fast)" "$(new_code app.fast)"
done <<<"$builds"

echo "the map outlasts strip; the original's addresses stand for themselves"
"$TOOL-strip" app.fast
xargs hone map app.fast <new | diff old -
expect_equal "$(xargs hone map app.fast <old)" "$(<old)"
expect_failure 1 'app: ' hone map app 0x1000
