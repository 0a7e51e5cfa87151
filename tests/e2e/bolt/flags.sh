#!/usr/bin/env bash
# The command lines of real build scripts work unchanged.
. "$(dirname "$0")/common.sh"

build_app exceptions.cc "$CXX" -O2 -g -Wl,--emit-relocs

# works FLAG...
works() {
  llvm-bolt "$@" >log 2>notes
  expect_sound app.bolt
  rm app.bolt
  (($(grep -c 'no effect' notes) <= 1)) || die "more than one note: $(<notes)"
}

echo ClangBuiltLinux
works --data=app.fdata --dyno-stats --icf=1 -o app.bolt --reorder-blocks=ext-tsp \
  --reorder-functions=hfsort+ --split-all-cold --split-functions --use-gnu-stack app
expect_match log '^ {6,}[0-9]+ : taken branches \(-[0-9]+\.[0-9]%\)$'
expect_match log '^ +[0-9]+ : executed load instructions \(=\)$'
expect_equal "$(<notes)" 'hone: note: --split-all-cold (always on), --use-gnu-stack have no effect here'
works --data app.fdata --dyno-stats --icf=all -o app.bolt --reorder-blocks=cache+ \
  --reorder-functions=cdsort --split-all-cold --split-functions=3 --use-gnu-stack \
  --conservative-instrumentation app

echo clang and rustc
clang=(-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-all-cold -split-eh
  -dyno-stats -use-gnu-stack -update-debug-sections)
works app -o app.bolt -data app.fdata "${clang[@]}" ''
works app -o app.bolt -data app.fdata "${clang[@]}" -ba
for strategy in cdsplit profile2; do
  works app -data app.fdata -o app.bolt "${clang[@]}" -split-strategy=$strategy -jump-tables=move -icf=all
done

echo cargo-pgo
works app -data app.fdata -o app.bolt -reorder-blocks=ext-tsp -reorder-functions=hfsort \
  -split-functions=2 -split-all-cold -jump-tables=move -use-gnu-stack -split-eh -lite=1 -icf=1 \
  -relocs -update-debug-sections -dyno-stats

echo CPython
idle=(-inline-all -reorder-functions-use-hot-size -peepholes=none -jump-tables=aggressive -inline-ap
  -frame-opt=hot)
works app -o app.bolt -data=app.fdata -skip-funcs=A,B/1 -icf=0 -indirect-call-promotion=all \
  "${clang[@]}" "${idle[@]}"
expect_match notes 'skip-funcs matches no function'
for flag in "${idle[@]}"; do expect_match notes "note: .*-${flag%=*}"; done

echo "a value may follow a space, and arguments may be in a file"
works -icf all -split-functions 3 -lite 1 -jump-tables move -reorder-blocks ext-tsp -b app.fdata app -o app.bolt
echo "-data app.fdata ${LAYOUT[*]}" >arguments
works -icf app @arguments -o app.bolt

expect_failure 2 "unknown option '-reorder-block=ext-tsp'; did you mean --reorder-blocks" \
  llvm-bolt app -o app.bolt -data app.fdata -reorder-block=ext-tsp
expect_failure 2 'did you mean --use-gnu-stack' llvm-bolt app -o app.bolt -data app.fdata --use-gnu-stak
expect_failure 2 'icf takes one of' llvm-bolt app -o app.bolt -data app.fdata -icf=some
test ! -e app.bolt

echo "harmless flags, no profile, and names that match nothing"
works app -o app.bolt -data app.fdata -hot-data -x86-strip-redundant-address-size \
  --match-profile-with-function-hash -lite-threshold-pct=5
expect_failure 2 'unknown option' llvm-bolt app -o app.bolt -data app.fdata --insert-retpolines
llvm-bolt app -o app.bolt "${clang[@]}" 2>notes
expect_match notes 'the output is a copy'
cmp app app.bolt
printf ' exercise \r\nabsent\n' >skipped
llvm-bolt app -o app.bolt -data app.fdata --skip-funcs-file=skipped >/dev/null 2>notes
expect_match notes "skip-funcs matches no function with 'absent'$"
expect_no_match <(copied_functions app.bolt) '^exercise$'
