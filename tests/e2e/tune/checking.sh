#!/usr/bin/env bash
# A command that fails, or a tuned binary that differs, gets a message and no output.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

refused 'training command failed.*status 7' app -- {} test
refused 'said: the reason' app -- sh -c 'echo the reason >&2; exit 3' {}
refused 'killed by signal 11' app -- sh -c 'kill -SEGV $$' {}
refused 'never ran it' app -- true {}
refused 'never ran it' app -- cat {}
refused 'cannot run it' app -- ./missing {}
refused 'make -B' app -- sh -c '[ -e made ] || "$0" train >made' {}
refused 'can be repeated' app -- sh -c 'mkdir once && "$0" train' {}
expect_failure 1 'no/out' hone tune app -o no/out -- touch ran {}
[[ ! -e ran ]]
expect_failure 2 'after --' hone tune app -o out
expect_failure 2 ' -o' hone tune app -- {}

refused 'check failed.*status 1 on the tuned' app -- sh -c '"$0" train; [ "$(./version "$0")" != tuned ]' {}
differs=(sh -c 'echo same; ./version "$0"; "$0" train' {})
refused 'check failed.*output differs.*line 2' app -- "${differs[@]}"
tune app -o out --runs 0 --ignore-output -- "${differs[@]}"
expect_match result 'output was not compared'

echo "the measured runs are checked too"
refused 'output differs' app --runs 2 -- sh -c '"$0" train; ./version "$0" >>log
  [ "$(./version "$0")" != tuned ] || [ "$(grep -c tuned log)" -lt 3 ] || echo late' {}

echo "an output that varies"
tune app -o out --runs 1 -- sh -c 'echo $$; "$0" train' {}
expect_match result "original's own output varies"
expect_match result '9 of the 9 lines'
expect_no_match notes warning
tune app -o out --runs 0 -- sh -c 'echo $$; ./version "$0"; "$0" train' {}
expect_match notes 'warning: .*line 2'
tune app -o out --runs 0 -- sh -c '"$0" train >/dev/null' {}
expect_match result 'prints nothing to compare'

echo "an interruption ends all that the command started, and leaves nothing"
mkfifo started
hone tune app -o interrupted -- sh -c 'sleep 100 & echo $! >started; wait' {} 2>notes &
sleeper=$(<started)
kill $!
status=0
wait $! || status=$?
expect_equal "$status $(ls -A "$TMPDIR")" "143 "
[[ ! -e /proc/$sleeper && ! -e interrupted ]]
