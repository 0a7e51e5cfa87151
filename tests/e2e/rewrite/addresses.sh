#!/usr/bin/env bash
# hone map leads from each instruction of a copy to the same one in the original, and addr2line says
# the same of both.
. "$(dirname "$0")/common.sh"

# Lists "ADDRESS MNEMONIC" for the instructions that a copy keeps as they are.
instructions() {
  objdump -d --no-show-raw-insn "$@" |
    awk '$1 ~ /^[0-9a-f]+:$/ && $2 !~ /^(j|nop|int3|xchg|cs|data16|notrack|lea|mov|cmp)/ {
      print "0x" substr($1, 1, length($1) - 1), $2 }'
}

# locate TOOL FILE: a tool that takes a name from the symbols gives a cold part's with a suffix. GNU's
# names wrong files in GCC's DWARF 5, so its files are checked against LLVM's instead.
locate() {
  local script='s/\.cold$//'
  [[ $1 != addr2line ]] || script+='; s/.*://'
  "$1" -fi -e "$2" | sed -E "$script"
}

file_names() { sed 's|.*/||; s/:.*//'; }

while read -ra build; do
  check_build debugged.cc "${build[@]}"
  optimize app --keep-calls --skip _start # which has no DWARF
  instructions -j .hone.text app.fast >copies
  (($(wc -l <copies) > 50)) || die "few instructions were copied"
  cut -d' ' -f1 copies | tee new | xargs hone map app.fast >old
  instructions app | sort >originals
  cut -d' ' -f2 copies | paste -d' ' old - | sort -u | comm -23 - originals >strays
  expect_no_match strays .
  instructions -j .text app.fast | sort | comm -12 - originals | cut -d' ' -f1 >kept
  # The others misread some of clang's originals.
  tools=(llvm-addr2line-22)
  [[ ${build[*]} == clang*dwarf-5* ]] || tools+=(addr2line)
  [[ ${build[*]} == clang* ]] || tools+=(eu-addr2line)
  for tool in "${tools[@]}"; do
    locate "$tool" app <old >expected
    expect_match expected area
    locate "$tool" app.fast <new | diff expected -
    diff <(locate "$tool" app <kept) <(locate "$tool" app.fast <kept)
  done
  diff <(addr2line -e app.fast <new | file_names) <(llvm-addr2line-22 -e app <old | file_names)
  for file in app app.fast; do timeout 20 readelf --debug-dump $file 2>&1 >/dev/null | wc -l; done >complaints
  sort --check --numeric-sort --reverse complaints
done <<'END'
g++ -O0 -gdwarf-5
g++ -O2 -gdwarf-5
g++ -O3 -gdwarf-5 -flto
g++ -O2 -gdwarf-4 -fdebug-types-section -g3
clang++-14 -O1 -gdwarf-5
clang++-22 -O2 -gdwarf-4 -fno-pie -no-pie
END

echo "the map outlasts strip; the original's addresses stand for themselves"
strip app.fast
xargs hone map app.fast <new | diff old -
expect_equal "$(xargs hone map app.fast <old)" "$(<old)"
expect_failure 1 'app: ' hone map app 0x1000
