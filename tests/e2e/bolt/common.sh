# Here llvm-bolt, perf2bolt and merge-fdata are hone. BOLT's own tools have the suffix -22.
# shellcheck shell=bash disable=SC2034
. "$(dirname "$0")/../rewrite/common.sh"

mkdir links
for name in llvm-bolt perf2bolt merge-fdata; do ln -s "$HONE_BUILD/hone" links/$name; done
PATH=$PWD/links:$PATH

LAYOUT=(--reorder-blocks=ext-tsp --reorder-functions=cdsort --split-functions --icf=all)

# build_app SOURCE COMPILER FLAG...: leaves app, what it does in app.train and app.test, and app.fdata.
build_app() {
  local input
  "${@:2}" -w "$PROGRAMS/$1" "$PROGRAMS/main.c" -o app
  for input in train test; do observe ./app $input >app.$input; done
  collect_fdata app
}

# collect_fdata BINARY
collect_fdata() {
  rm -f "$1".fdata*
  llvm-bolt --instrument --instrumentation-file="$PWD/$1.fdata" --instrumentation-file-append-pid \
    -o "$1.inst" "$1" >/dev/null
  expect_same app.train 100 "./$1.inst" train
  merge-fdata "$1".fdata.*.fdata >"$1.fdata"
}

# expect_sound BINARY: it does what app does, and the trained input runs in copies.
expect_sound() {
  expect_same app.train 99 "./$1" train
  expect_same app.test 1 "./$1" test
}

# statistic LOG LABEL: its count before optimizing.
statistic() { awk -F' : ' -v label="$2" '$2 == label { printf "%.0f\n", $1 }' "$1"; }

# expect_near ACTUAL EXPECTED PERCENT
expect_near() { (($1 * 100 >= $2 * (100 - $3) && $1 * 100 <= $2 * (100 + $3))) || die "$1 is not near $2"; }
