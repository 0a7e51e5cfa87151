#!/usr/bin/env bash
# From every raw version hone makes llvm-profdata's records, and it reads every section version.
. "$(dirname "$0")/common.sh"

build 16 app-16 -no-pie -Wl,-z,noseparate-code
build 19 app-19
build 22 app-22
build 22 histogram-22 -mllvm -memprof-histogram
for program in app-16 app-19 app-22 histogram-22; do collect "$program.raw" "./$program" 3; done
cp app-19 old-19
python3 "$PROGRAMS/raw_version_3.py" <app-19.raw >old-19.raw

for program in app-16 old-19 app-19 app-22; do
  tool=llvm-profdata-${program#*-}
  ln -sf "$HONE_BUILD/hone" "$tool"
  "$tool" show --memory --profiled-binary "$program" "$program.raw" >expected
  "./$tool" show --memory --profiled-binary "$program" "$program.raw" | diff expected -
  expect_match expected 'SymbolName: (<None>|_ZL7descendi)'
done
expect_allocations histogram-22.raw _ZL7descendi 9 --binary histogram-22

# Each version that hone writes, as llvm-profdata reads it, and each of llvm-profdata's as hone does.
for schema in '' --memprof-full-schema; do
  for version in 2 3 4; do
    options=(merge app-22.raw --profiled-binary app-22 "--memprof-version=$version" ${schema:+"$schema"})
    llvm-profdata-22 "${options[@]}" -o llvm.memprof
    records llvm.memprof >expected
    hone profdata "${options[@]}" -o hone.memprof
    records hone.memprof | diff expected -
    llvm-profdata-22 show --memory llvm.memprof | diff - <(hone profdata show --memory llvm.memprof)
    merge llvm.memprof "--memprof-version=$version" -o again.memprof
    records again.memprof | diff expected -
  done
done
expect_match expected 'TotalAccessCount: +3$'

# llvm-profdata 22 cannot read the older ones, so they are held against the raw file.
for source in 16:0 19:0 19:1 19:2 19:3; do
  release=${source%:*}
  option=()
  [[ $release == 16 ]] || option=("--memprof-version=${source#*:}" --memprof-full-schema)
  "llvm-profdata-$release" merge "app-$release.raw" --profiled-binary "app-$release" "${option[@]}" -o old.memprof
  merge old.memprof -o again.memprof
  merge "app-$release.raw" --binary "app-$release" --memprof-full-schema -o direct.memprof
  diff <(records direct.memprof | grep -v Histogram) <(records again.memprof | grep -v Histogram)
done

# By default: container 12 and section 3.
merge app-22.raw --binary app-22 -o hone.memprof
read -r section < <(od -An -tu8 -j40 -N8 hone.memprof)
expect_equal "$(od -An -tu4 -j8 -N4 hone.memprof | xargs) $(od -An -tu8 "-j$section" -N8 hone.memprof | xargs)" "12 3"
