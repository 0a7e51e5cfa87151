#!/usr/bin/env bash
# hone's perf2bolt writes what BOLT's does, from recordings and from pre-aggregated text.
. "$(dirname "$0")/common.sh"
HERE=$TESTS/e2e/perf
# shellcheck source=../perf/traced.bash
. "$TESTS/e2e/perf/traced.bash"
export HOME=$WORK

gcc -O2 -no-pie -Wl,--emit-relocs "$HERE/programs/misjudged.c" -o app
trace app >/dev/null

# aggregate RECORDING: each branch with the code that ran after it. perf lists the newest first.
aggregate() {
  perf script -i "$1" -F brstack | sed 's/0x//g' | awk '{
    end = "-1"
    for (i = 1; i <= NF; i++) { split($i, branch, "/"); seen[branch[1] " " branch[2] " " end]++; end = branch[1] }
  } END { for (record in seen) print "T", record, seen[record] }' | sed 's/ -1 / ffffffffffffffff /' | sort
}
# The branches within the program's own functions. Only BOLT lists returns.
branches() { awk '$2 == $5 && $2 ~ /^(main|step|other)/ && $8 > 20 { print $2, $3, $6, $8 }' "$1" | sort; }

aggregate app.branches >app.txt
perf2bolt-22 app --pa -p app.txt -o theirs.fdata >/dev/null 2>&1
perf2bolt app --pa -p app.txt -o ours.fdata -w ours.yaml >summary
expect_match summary '^Wrote the branches of [0-9]+ functions'
(($(branches ours.fdata | wc -l) > 10))
diff <(branches ours.fdata) <(branches theirs.fdata)
perf2bolt -p app.branches -o recorded.fdata app >/dev/null
cmp ours.fdata recorded.fdata
for profile in ours.fdata ours.yaml theirs.fdata; do
  llvm-bolt-22 app --data $profile -o /dev/null --dyno-stats >$profile.log 2>&1
  expect_no_match $profile.log stale
  expect_near "$(statistic $profile.log 'taken conditional branches' | sed -n 1p)" \
    "$(statistic ours.fdata.log 'taken conditional branches' | sed -n 1p)" 1
done

echo "the older records, other binaries' addresses, and text as people save it"
id=$(readelf -n app | sed -n 's/.*Build ID: //p')
{
  printf '\xef\xbb\xbfE cycles\r\n\r\nB X:401000 ffff:401010 7 0\n'
  awk -v id="$id" '{ print " B " id ":" $2, $3, $5, 0; if ($4 !~ /^ffff/) print "F\t" $3, $4, $5 " " }' app.txt
} >older.txt
perf2bolt app --pa -p older.txt -o older.fdata >/dev/null
cmp ours.fdata older.fdata
echo 'B 401000 401010 7' >cut.txt
expect_failure 1 'cut.txt: line 1 is not a pre-aggregated record' perf2bolt app --pa -p cut.txt -o none
echo 'B 1000 1010 7 0' >far.txt
expect_failure 1 'none of its records fit app' perf2bolt app --pa -p far.txt -o none

echo "LLVM's training script, and samples"
llvm-bolt app --aggregate-only --profile-format=yaml -p app.branches -o llvm.fdata >/dev/null
diff <(grep -v events: ours.yaml) <(grep -v events: llvm.fdata)
step=$(address_of step app)
printf 'E cycles\nS %x 30\nS %x 12\n' "$step" "$(address_of main app)" >samples.txt
perf2bolt-22 app -ba --pa -p samples.txt -o theirs.fdata >/dev/null 2>&1
for flag in -ba -nl; do
  perf2bolt app $flag --pa -p samples.txt -o samples.fdata -w samples.yaml >/dev/null
  diff <(sort samples.fdata) <(sort theirs.fdata)
done
llvm-bolt-22 app --data samples.yaml -o /dev/null >log 2>&1
expect_match log ' 2 out of [0-9]+ functions .* have non-empty execution profile'
expect_no_match log stale
hone optimize app -p samples.yaml -o sampled --json | jq -e '.estimated_from_samples'
perf2bolt app -ba -p app.branches -o samples.fdata >/dev/null
expect_match samples.fdata '^no_lbr'
expect_failure 1 'app.branches: .*process' perf2bolt app -p app.branches --pid 8 -o none
expect_failure 2 'perf inject --itrace' perf2bolt app -p app.branches --itrace=i1usl -o none

echo "a recording of the optimized file gives a profile of the original"
llvm-bolt app --data ours.fdata "${LAYOUT[@]}" --enable-bat -o fast >/dev/null 2>&1
trace fast >/dev/null
aggregate fast.branches >fast.txt
for input in '-p fast.branches' '--pa -p fast.txt'; do
  # shellcheck disable=SC2086
  perf2bolt fast $input -o mapped.fdata >/dev/null
  llvm-bolt-22 app --data mapped.fdata -o /dev/null >log 2>&1
  expect_no_match log stale
  hone diff mapped.fdata ours.fdata --json | jq -e '.overlap_percent > 95'
done
mkdir elsewhere
mv app elsewhere
expect_failure 1 'name that file with --original' perf2bolt fast -p fast.branches -o none
perf2bolt fast --original elsewhere/app -p fast.branches -o again.fdata >/dev/null
cmp mapped.fdata again.fdata
[[ ! -e none ]]
