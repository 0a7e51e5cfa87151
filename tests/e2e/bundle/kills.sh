#!/usr/bin/env bash
# plain-only
# A kill or a full disk at any system call that changes a file leaves every path with a whole file,
# and the next call finishes or undoes the job.
. "$(dirname "$0")/common.sh"
build_sample $SAMPLE
tune_two
cp -r $SAMPLE originals
# A cheaper snapshot, as it is taken hundreds of times. It would show a temporary file.
listing() { find $SAMPLE /etc/apt/apt.conf.d -type f -printf '%p %m %n %s %T@\n' | sort; }
state() { listing | sed '/80hone /s/ [0-9.]*$//' && cksum $SAMPLE/{alias,driver,libwork.so}; }
state >uninstall.state
hone install fast >/dev/null
state >install.state
hone uninstall fast >/dev/null

expect_whole_files() {
  local sum size path
  while read -r sum size path; do
    [[ $WHOLE == *"$sum $size $path"* ]] || die "$path is not whole $1"
  done < <(cksum $SAMPLE/{alias,driver,libwork.so})
}
WHOLE=$(cat {,un}install.state)

# disturb COMMAND OPPOSITE FAULT CALLS
disturb() {
  local count call when next turn=0
  hone "$2" fast &>/dev/null
  strace -qq -o trace -e trace="$4" hone "$1" fast >/dev/null
  hone "$2" fast >/dev/null
  while read -r count call; do
    for ((when = 1; when <= count; when++)); do
      (strace -qq -o /dev/null -e trace="$call" -e inject="$call:$3:when=$when" hone "$1" fast || true) &>log
      expect_whole_files "after $3 at $call $when of $1"
      # Finishing and undoing take turns.
      next=("$2")
      ((turn++ % 2)) || next=("$1" "$2")
      for next in "${next[@]}"; do
        hone "$next" fast &>log || die "$next after $3 at $call $when of $1: $(<log)"
        expect_equal "$call $when: $(state)" "$call $when: $(<"$next.state")"
      done
    done
  done < <(grep -oE '^[a-z0-9]+' trace | sort | uniq -c)
  ((turn >= 4)) || die "only $turn steps of $1 were disturbed"
  echo "$1: $3 at each of $turn steps"
}
writes='?mkdir,mkdirat,write,fsync,linkat,?rename,?renameat,renameat2'
changes="$writes,fchmod,utimensat,?unlink,unlinkat"
disturb install uninstall signal=KILL "$changes"
disturb install uninstall error=ENOSPC "$writes"
disturb uninstall install signal=KILL "$changes"
disturb uninstall install error=ENOSPC "$writes"
hone uninstall fast >/dev/null
expect_no_state

echo "a disk that is really full"
mount -t tmpfs -o size=1m none $SAMPLE
cp -r originals/. $SAMPLE
cat /dev/zero >$SAMPLE/filler 2>/dev/null || true
expect_failure 1 'No space left' hone install fast
rm $SAMPLE/filler
diff -r originals $SAMPLE
hone install fast >/dev/null
expect_equal "$(./versions driver libwork.so)" 'tuned tuned'
