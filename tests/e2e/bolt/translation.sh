#!/usr/bin/env bash
# BOLT's flags stand for hone's own options, and fdata says what hone's own profile does.
# targets: x86_64 aarch64
. "$(dirname "$0")/common.sh"

build_app dispatch.c "$CC" -O2

# same_as 'FLAG...' OPTION...
same_as() {
  local flags
  read -ra flags <<<"$1"
  llvm-bolt app -data app.fdata -o app.bolt "${flags[@]}" >/dev/null
  hone optimize app -p app.fdata -o app.fast "${@:2}" >/dev/null
  cmp app.bolt app.fast
  expect_output app.test ./app.bolt test
  md5sum <app.bolt >>outputs
}
same_as "${LAYOUT[*]}"
same_as '' --block-order none --function-order none --no-split --fold off
same_as "${LAYOUT[*]} -reorder-blocks=none" --block-order none
same_as "${LAYOUT[*]} -reorder-functions=none" --function-order none
same_as "${LAYOUT[*]} -split-functions=0" --no-split
same_as "${LAYOUT[*]} -icf=0" --fold off
[[ $TARGET != x86_64 ]] || same_as "${LAYOUT[*]} -indirect-call-promotion=none" --keep-calls
same_as "${LAYOUT[*]} -max-funcs=3" --max-functions 3
same_as "${LAYOUT[*]} -skip-funcs=split_switch/1,goto_by_.*,missing" --skip 'split_switch,goto_by_*'
printf 'exercise\r\n\r\ntwin_a/dispatch.c/1' >names
same_as "${LAYOUT[*]} -funcs-file-no-regex names -funcs goto_compared" --only exercise,twin_a,goto_compared
expect_equal "$(sort outputs | uniq -d)" ''
expect_failure 1 'funcs matches no function' llvm-bolt app -data app.fdata -o none -funcs=twin

echo "nothing that layout needs is lost on the way through fdata"
before() { hone optimize app -o app.fast --json "$@" 2>warnings | jq -c '.before | [.taken_branches, .indirect_calls, .table_jumps]'; }
counted=$(before -p app.fdata.*.fdata)
expect_equal "$(before -p app.fdata)" "$counted"
test ! -s warnings
expect_equal "$(before -p app.fdata -p app.fdata.*.fdata)" "$(jq -c 'map(2 * .)' <<<"$counted")"
hone merge app.fdata.*.fdata --text -o - | cmp - app.fdata
expect_equal "$(hone diff app.fdata app.fdata.*.fdata --json | jq .changed_functions)" 0
hone merge app.fdata.*.fdata -o merged >/dev/null
merge-fdata merged -o merged.fdata
expect_equal "$(before -p merged.fdata)" "$counted"

echo "a stripped binary goes the same way"
"$TOOL-strip" app -o stripped
collect_fdata stripped
llvm-bolt stripped -data stripped.fdata -o stripped.bolt "${LAYOUT[@]}" >/dev/null 2>warnings
test ! -s warnings
expect_sound stripped.bolt

echo "without a process id, the profile has the very name given"
llvm-bolt app -instrument -instrumentation-file="$PWD/100%p" -conservative-instrumentation -o app.inst
expect_same app.train 100 ./app.inst train
merge-fdata '100%p' | cmp - app.fdata

echo "a killed process counts, and local functions of one name stay apart"
for n in 1 2; do
  echo "__attribute__((noipa)) static void step(void) {}
    void run$n(void) { for (int i = 0; i < ${n}00; i++) step(); }" >part$n.c
done
echo '#include <signal.h>
  void run1(void), run2(void); int main(void) { run1(); run2(); raise(SIGKILL); }' >killed.c
$CC -O1 killed.c part1.c part2.c -o killed
llvm-bolt killed -instrument -instrumentation-file="$PWD/killed" -instrumentation-file-append-pid -o killed.inst
expect_equal "$(observe ./killed.inst)" 'status 137'
merge-fdata killed.*.fdata >killed.text 2>notes
expect_match notes '1 process did not finish'
expect_match killed.text '^1 run1 [0-9a-f]+ 1 step/1 0 0 100$'
expect_match killed.text '^1 run2 [0-9a-f]+ 1 step/2 0 0 200$'
expect_failure 1 'profile of another binary' merge-fdata killed.*.fdata app.fdata.*.fdata
