#!/usr/bin/env bash
# Has hone and BOLT each optimize a workload from both tools' profiles, with the same command lines.
# Checks the results on the held-out input, and prints their change in taken branches.
#   exchange.sh HONE NAME BINARY     BINARY is from ../workloads/build.sh
# Works in the current folder, and takes a bolt.fdata that is there already.
set -euo pipefail
hone=$1 name=$2 binary=$3
run=$(dirname "$0")/../workloads/run.sh

hone_rewrite() { "$hone" bolt "$@"; }
hone_merge() { "$hone" merge-fdata "$@"; }
bolt_rewrite() { llvm-bolt-22 "$@"; }
bolt_merge() { merge-fdata-22 "$@"; }

for tool in hone bolt; do
  [[ $tool == hone || ! -s bolt.fdata ]] || continue
  rm -f $tool.fdata.*.fdata
  ${tool}_rewrite --instrument --instrumentation-file="$PWD/$tool.fdata" \
    --instrumentation-file-append-pid -o $tool.inst "$binary" >$tool-instrument.log 2>&1
  "$run" "$name" $tool.inst train >/dev/null
  ${tool}_merge $tool.fdata.*.fdata >$tool.fdata 2>$tool-merge.log
done

expected=$("$run" "$name" "$binary" test)
for tool in hone bolt; do
  for source in hone bolt; do
    pairing=$tool-from-$source
    ${tool}_rewrite --data=$source.fdata --dyno-stats --icf=1 -o $pairing --reorder-blocks=ext-tsp \
      --reorder-functions=hfsort+ --split-all-cold --split-functions --use-gnu-stack "$binary" \
      >$pairing.log 2>&1
    if [[ $("$run" "$name" $pairing test) != "$expected" ]]; then
      echo "$pairing: the output differs from the original's" >&2
      exit 1
    fi
    echo "$name, $pairing: taken branches $(sed -n 's/.* : taken branches (\(.*\))/\1/p' $pairing.log)"
  done
done
