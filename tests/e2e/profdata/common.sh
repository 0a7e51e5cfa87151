# shellcheck shell=bash disable=SC2034
. "$(dirname "$0")/../common.sh"

RELEASES=(14 16 19 22)
APP=$HERE/programs/app.cpp

mkdir links
for release in "${RELEASES[@]}"; do
  ln -s "$HONE_BUILD/hone" "links/llvm-profdata-$release"
done

# collect NAME RELEASE FLAG...: builds the program as NAME, and runs it for NAME.raw and NAME-2.raw.
collect() {
  "clang++-$2" "${@:3}" -Wl,--build-id "$APP" -o "$1"
  LLVM_PROFILE_FILE=$1.raw "./$1"
  LLVM_PROFILE_FILE=$1-2.raw "./$1" twice
}

# same_as_llvm RELEASE ARGUMENT...: hone prints what llvm-profdata does, and exits as it does.
same_as_llvm() {
  local release=$1 theirs=0 ours=0
  shift
  "llvm-profdata-$release" "$@" >theirs.out 2>theirs.err || theirs=$?
  "links/llvm-profdata-$release" "$@" >ours.out 2>ours.err || ours=$?
  [[ $ours == "$theirs" ]] || die "$release $*: exit $ours, not $theirs: $(cat ours.err theirs.err)"
  diff theirs.out ours.out >difference || die "$release $*: $(head -n 30 difference)"
}

# as_text PROFILE...: their sum by hone's rules.
as_text() { hone merge --text -o - "$@"; }

random_profiles() { python3 "$HERE/programs/random_profiles.py" "$@"; }

# patch_word FILE OFFSET VALUE: overwrites eight bytes.
patch_word() {
  local shift bytes=
  for ((shift = 0; shift < 64; shift += 8)); do
    bytes+=$(printf '\\x%02x' $(($3 >> shift & 255)))
  done
  printf '%b' "$bytes" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# word_at FILE OFFSET
word_at() { od -An -tu8 -j "$2" -N 8 "$1" | tr -d ' '; }
