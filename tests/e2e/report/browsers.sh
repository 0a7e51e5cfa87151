#!/usr/bin/env bash
# Makes pages of every kind, and runs the checks in browser/ on them in Chromium and in Firefox.
# plain-only
. "$(dirname "$0")/../perf/common.sh"

g++ -g "$HERE/programs/server.cc" -o server
hone heap -o a.heap -- ./server 4
hone heap -o b.heap -- ./server 8
hone report a.heap b.heap -o heap.html
hone show a.heap --json >heap.json

gcc -g -O1 "$HERE/programs/paths.c" -o paths
hone heap -o paths.heap -- ./paths 4
hone report paths.heap -o paths.html
# Each of 32 profiles gets too little room for 100,000 call paths.
hone heap -o large.heap -- ./paths 5
copies=(large.heap)
for _ in {2..32}; do copies+=(a.heap); done
hone report "${copies[@]}" -o crowded.html

gcc -g -O2 "$TESTS/e2e/perf/programs/deep.c" -o deep
record cpu.data --call-graph dwarf ./deep
hone show cpu.data --all --by thread --json >cpu.json
printf '%s\n' :ir '</script><b>' 1 1 30 '<!--"&amp;' 1 1 20 _ZN1a1bEv 1 1 10 >odd.proftext
hone report cpu.data odd.proftext -o cpu.html

gcc -O2 -fno-ipa-cp "$TESTS/e2e/perf/programs/misjudged.c" -o plain
objcopy --redefine-sym 'step=</script><b>' plain app
hone tune app -o fast --runs 3 --skip other --report tuned.html --json -- {} 80000 >tuned.json
cp plain twin
placing=()
can_mount || placing=(--in-place)
hone tune plain twin -o bundle --runs 0 "${placing[@]}" --report bundle.html -- sh -c './plain 80000; ./twin 80000'

for browser in chromium firefox; do
  NODE_PATH=/usr/share/nodejs node "$HERE/browser/run.js" $browser
done
