#!/usr/bin/env bash
# On SQLite, each tool optimizes from the other's profile as well as from its own.
# plain-only
. "$(dirname "$0")/common.sh"

workloads=$TESTS/../bench/workloads
"$workloads/build.sh" sqlite sqlite
"$TESTS/../bench/bolt/exchange.sh" "$HONE_BUILD/hone" sqlite sqlite | tee results
expect_equal "$(awk '$NF + 0 <= -55' results | wc -l)" 4
for log in *.log; do expect_no_match "$log" 'stale|do not match'; done

echo "the two tools count alike, under the same labels"
labels() { sed -n 's/^ \+[0-9]\+ : //p' "$1" | sed 's/ (.*//'; }
expect_equal "$(labels hone-from-bolt.log)" "$(labels bolt-from-bolt.log)"
# BOLT counts a conditional jump to another function as an indirect call, even when it is not taken.
labels bolt-from-bolt.log | sort -u | grep -v '^all function\|^indirect' | while read -r label; do
  ours=$(statistic hone-from-bolt.log "$label") theirs=$(statistic bolt-from-bolt.log "$label")
  ((ours * 100 >= theirs * 95 && ours * 100 <= theirs * 105)) || die "$label: $ours, and $theirs for BOLT"
done
