#!/usr/bin/env bash
# With no binary named, hone finds the files that take the time, and writes them as a bundle.
# shellcheck disable=SC2016
# plain-only
. "$(dirname "$0")/common.sh"
build_sample $SAMPLE
snapshot >before

echo "through a library, dlopen and exec; not JIT code, a refused file or one that the command writes"
hone instrument $SAMPLE/child -o refused --profile "$WORK/elsewhere/%m" >/dev/null
cat >train.sh <<END
rm -f rebuilt && cp $SAMPLE/child rebuilt
exec $SAMPLE/alias library 350 plugin 150 $SAMPLE/child 150 jit 80 ./refused 150 ./rebuilt 150 self 3
END
tune -o fast --runs 0 --min-share 5 --json --report page.html -- sh train.sh
expect_equal "$(files_of fast)" 'child libwork.so plugin.so'
expect_equal "$(jq -c '.files[0] | [.path, .time_percent > 20 and .time_percent < 55,
  .optimization.functions_copied > 0]' result)" "[\"$SAMPLE/libwork.so\",true,true]"
jq -r '.left_out[] | .name + ": " + .reason' result >reasons
expect_match reasons '^\[JIT code\]: '
expect_match reasons '/refused: .*(already|output)'
expect_match reasons '/rebuilt: the command writes it'
expect_match notes '^hone: run 1 of 4: finding'
expect_match notes "^hone: optimizing $SAMPLE/plugin.so"
expect_match page.html '"type":"bundle".*"type":"tuning"'
snapshot | diff before -

echo "show and report read it, and its profiles serve optimize"
hone show fast >shown
expect_match shown "^ +[0-9.]+% +[0-9.]+% +$SAMPLE/libwork.so"
expect_match shown 'rebuilt: the command writes it'
expect_equal "$(hone show fast --json | jq -c '[.kind, .command, (.profiles | length)]')" \
  '["bundle",["sh","train.sh"],3]'
hone report fast -o page.html
expect_match page.html '"type":"bundle".*"type":"profile"'
hone optimize $SAMPLE/child -p "fast/profiles$SAMPLE/child.hprof" -o again >/dev/null
cmp again "fast/files$SAMPLE/child"

echo "a new bundle replaces an old one, but nothing else"
tune_two
expect_equal "$(files_of fast) $(find fast -type f | wc -l)" 'driver libwork.so 5'
touch fast/mine
expect_failure 1 'which holds mine' hone tune -o fast -- touch ran
expect_failure 1 'is a file' hone tune -o train.sh -- touch ran
[[ ! -e ran && -e fast/mine ]]
tune $SAMPLE/driver -o one/ --runs 0 -- $SAMPLE/alias self 1
expect_equal "$(files_of one)" driver

echo "--skip need not match in every file"
tune $SAMPLE/{driver,libwork.so} -o skipping --runs 0 --skip warming -- $SAMPLE/driver self 1 library 1
expect_equal "$(files_of skipping)" 'driver libwork.so'

echo "a file at fault is found and left out"
named=("$SAMPLE"/{driver,libwork.so,child,plugin.so})
work="$SAMPLE/driver library 1 $SAMPLE/child 1"
tune "${named[@]}" -o faulty --runs 1 -- sh -c "$work"'; [ "$(./versions child)" != instrumented ] &&
  ./versions libwork.so | grep -c tuned || [ "$(./versions child)" != instrumented ]'
expect_equal "$(files_of faulty)" driver
expect_match result 'child: the check failed: .*status 1 on the instrumented'
expect_match result 'libwork.so: the check failed: .*output differs'
expect_match result 'plugin.so: the training command never ran it'
tune "${named[@]::2}" -o written --runs 0 --compare made -- sh -c "$work; ./versions driver >made"
expect_equal "$(files_of written)" libwork.so
expect_match result 'driver: .*writes made differently'
expect_match result 'the same bytes in made'
expect_failure 1 'differently from run to run' \
  hone tune $SAMPLE/driver -o none --compare made -- sh -c "$work"'; echo $$ >made'

echo "failures write nothing"
expect_failure 1 'make -B' hone tune -o none -- sh -c "[ -e once ] || $SAMPLE/driver self 150 >once"
expect_failure 1 'failed on the original.*status 3' hone tune -o none -- sh -c 'exit 3'
expect_failure 2 'exactly one binary' hone tune -o none -- {} x
expect_equal "$(find . -maxdepth 1 -name none -o -name '.hone*')" ''

echo "one named file that takes little of the time"
PATH=$SAMPLE:$PATH tune driver -o driver.fast --runs 0 -- {} library 200
expect_match notes "only [0-9]% .* in $SAMPLE/driver.*[0-9]{2}% in $SAMPLE/libwork.so"

echo "a folder in which two binaries have counted"
for name in driver child; do
  hone instrument $SAMPLE/$name -o $name.counting --profile "$WORK/counts/%m" >/dev/null
  ./$name.counting self 1 >/dev/null
done
expect_equal "$(hone show counts --json | jq -r '.profiles[].functions[0].name' | sort | xargs)" 'child driver'
