#!/usr/bin/env bash
# Random programs in random layouts compute what they did.
# SEEDS='1000 2000' tries that range instead.
# targets: x86_64 aarch64
# plain-only
. "$(dirname "$0")/common.sh"

compilers=("$CC" "clang-14 --target=$TOOL")
levels=(-O0 -O1 -O2 -O3 -Os)
linkings=(-pie '-fno-pie -no-pie' '-pie -s' '-fno-pie -no-pie -s')
read -r first last <<<"${SEEDS:-1 12}"

checked=0
for seed in $(seq "$first" "$last"); do
  build="${compilers[seed % 2]} ${levels[seed % 5]} ${linkings[seed / 2 % 4]}"
  echo "seed $seed: $build"
  csmith --seed "$seed" --max-funcs 6 --output app.c
  $build -w -fno-inline -I/usr/include/csmith app.c -o app
  # Some never end. With the argument 1 they print every variable, which training does not.
  timeout 0.5 "${RUN[@]}" ./app >/dev/null || continue
  observe ./app 1 >expected

  rm -rf app.profile
  cp app app.original
  hone instrument app -o app.counting --profile app.profile/%m >/dev/null
  run ./app.counting >/dev/null
  HONE_PROFILE=unused/%m expect_output expected ./app.counting 1
  for layout in 0 1 2 3; do
    optimize app --shuffle $((layout ? seed * 4 + layout : 0))
    expect_output expected ./app.fast 1
    sha256sum <app.fast
  done >layouts
  (($(sort -u layouts | wc -l) > 1)) || die "every layout is the same"
  ((++checked))
done
((2 * checked > last - first)) || die "only $checked programs ended"
