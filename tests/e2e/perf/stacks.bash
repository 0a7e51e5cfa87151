# Compares hone's stacks with perf's. The benchmark of unwinding uses it too.
# shellcheck shell=bash

# Reads `perf script -F ip,sym`, and writes "OUTER;...;INNER SAMPLES". perf ends some complete stacks
# with the address -1, which is no frame.
fold_perf_script() {
  awk 'NF && $1 != "ffffffffffffffff" { sub(/^[ \t]*[0-9a-f]+ /, ""); stack = $0 (stack == "" ? "" : ";") stack }
       !NF && stack != "" { samples[stack]++; stack = "" }
       END { for (stack in samples) print stack, samples[stack] }'
}

# compare_stacks HONE PERF: takes two files of folded stacks. Prints the number of samples, how many
# have the same stack in both, and how many more have it with further callers in hone's. The tools
# name code without a symbol, PLT entries and the signal trampoline differently, so those names are
# not compared.
compare_stacks() {
  awk '{ samples = $NF; sub(/ [0-9]+$/, ""); gsub(/\[[^];]*\]|[^;]*@plt|__restore_rt/, "?") }
       NR == FNR { hone[$0] += samples; total += samples; next }
       { perf[$0] += samples }
       function take(stack, part,   n) {
         n = part in perf ? (hone[stack] < perf[part] ? hone[stack] : perf[part]) : 0
         hone[stack] -= n; if (n) perf[part] -= n
         return n
       }
       END {
         for (stack in hone) same += take(stack, stack)
         for (stack in hone)
           for (part = stack; hone[stack] && sub(/^[^;]*;/, "", part);) longer += take(stack, part)
         print total, same + 0, longer + 0
       }' "$1" "$2"
}
