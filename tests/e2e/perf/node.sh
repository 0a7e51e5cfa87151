#!/usr/bin/env bash
# Node's jitdump and its perf map.
. "$(dirname "$0")/common.sh"

cat >'hot loop.js' <<'END'
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function mix(n) {
  let sum = 0;
  for (let i = 1; i < n; i++)
    sum = (sum * 31 + i) % 1000003;
  return sum;
}
console.error(fib(34), mix(6e7));
console.log(process.pid);
END

# Node 18 garbles a file's name in the line records unless the name is a literal.
record raw.data -k mono node --perf-prof \
  -e 'vm.runInThisContext(fs.readFileSync("hot loop.js", "utf8"), "hot loop.js")' >/dev/null
# Without its cache perf makes far fewer files.
perf --buildid-dir /dev/null inject --jit -i raw.data -o injected.data
expect_same_counts raw.data injected.data
expect_match hone.counts 'fib .*hot loop.js:1'
[[ $(hottest_line raw.data) == hot\ loop.js:[45] ]] || die "$(hone show raw.data)"

pid=$(record mapped.data node --perf-basic-prof 'hot loop.js')
perf_counts mapped.data >perf.counts
mv "/tmp/perf-$pid.map" .
hone_counts mapped.data | diff - perf.counts
expect_match perf.counts 'mix .*hot loop.js:2'

# A map reads the same after an editor has been at it.
{ printf '\xef\xbb\xbf' && sed 's/$/\r\n/' "perf-$pid.map" | head -c -3; } >edited
mv edited "perf-$pid.map"
hone_counts mapped.data | diff - perf.counts
