#!/usr/bin/env bash
# Where namespaces and perf events are forbidden, as in a container, --in-place and install work.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"
gcc "$HERE/programs/forbid.c" -o forbid
build_sample $SAMPLE
snapshot >before
install /dev/stdin train.sh <<END
#!/bin/sh
./versions alias libwork.so >>log
exec $SAMPLE/driver self 70 library 70
END

expect_failure 1 'add --in-place' ./forbid hone tune -o fast -- ./train.sh
[[ ! -e log ]]

echo "the commands of the manual's Dockerfile"
sed -n '/^```dockerfile$/,/^```$/p' "$TESTS/../docs/bundles.md" | sed -n '/^RUN hone /,/[^\\]$/p' |
  sed 's/^RUN //' >recipe.sh
expect_match recipe.sh 'hone tune .*--in-place'
./forbid sh -e recipe.sh >result 2>notes || die "$(<notes)"
expect_equal "$(./versions driver alias libwork.so child)" 'tuned tuned tuned original'
expect_equal "$(uniq log | xargs)" 'original original instrumented instrumented tuned tuned'
hone uninstall --all >/dev/null
snapshot | diff before -

echo "without ptrace either"
# LeakSanitizer needs ptrace.
ASAN_OPTIONS=detect_leaks=0 NO_PTRACE=1 ./forbid hone tune -o fast --in-place --runs 0 --min-share 15 -- ./train.sh >result 2>notes
expect_equal "$(files_of fast)" 'driver libwork.so'
snapshot | diff before -
expect_failure 1 'use `hone install`' ./forbid hone run fast -- touch ran
[[ ! -e ran ]]

echo "a failure or an interruption restores the originals; after a kill, the next call does"
# ending SIGNAL: sends it to hone during the training run.
ending() {
  local status=0
  (hone tune $SAMPLE/{driver,libwork.so} -o none --in-place -- sh -c \
    "$SAMPLE/driver library 1"'; [ $(./versions driver) = original ] || { kill -$0 $PPID; exec sleep 5; }' "$1" ||
    exit) 2>/dev/null || status=$?
  expect_equal "$status" $((128 + $(kill -l "$1")))
}
ending TERM
snapshot | diff before -
expect_failure 1 'instrumented' hone tune $SAMPLE/driver -o none --in-place -- \
  sh -c "$SAMPLE/driver"'; [ $(./versions driver) = original ]'
snapshot | diff before -
ending KILL
expect_equal "$(./versions driver libwork.so)" 'instrumented instrumented'
expect_match <(hone status || true) "^training +$SAMPLE/driver"
hone uninstall --all 2>notes
expect_match notes 'restoring .*driver after an interrupted'
snapshot | diff before -
