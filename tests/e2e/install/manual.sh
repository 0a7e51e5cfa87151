#!/usr/bin/env bash
# plain-only
# The man page has every option of every command, and both shells complete them.
. "$(dirname "$0")/../common.sh"
packaging=$TESTS/../packaging

sed 's/\\f[BIR]//g; s/\\-/-/g' "$HONE_BUILD/packaging/hone.1" >page.txt
# shellcheck source=../../../packaging/completion.bash
. "$packaging/completion.bash"
# offers WORD...: what bash offers for the last word.
offers() {
  COMP_WORDS=(hone "$@") COMP_CWORD=$#
  _hone hone "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  printf '%s\n' "${COMPREPLY[@]}"
}

for file in "$TESTS"/../src/cli/*/command_*.c; do
  command=$(sed -n 's/^    \.name = "\(.*\)",$/\1/p' "$file" | tail -1)
  expect_match <(offers '') "^$command$"
  expect_match page.txt "^\.SS hone $command "
done
for command in merge show heap 'profdata merge'; do
  read -ra words <<<"$command"
  hone "${words[@]}" --help | sed '1,/^Options:/d; /^Examples:/,$d' | cut -c-60 |
    grep -oP '^ {2}(-., | {4})\K--\S+' >options.txt
  offers "${words[@]}" -- | diff options.txt -
  sed -n "/^\.SS hone $command /,/^\.SS /p" page.txt | grep -oP '^(-., )?\K--\S+(?=( [A-Z]\S*)?$)' |
    diff <(grep -vx -- --help options.txt) -
done
expect_equal "$(offers export --format p)" pprof
expect_equal "$(offers export -f fo)" folded
expect_equal "$(offers profdata o)" overlap
expect_equal "$(offers merge -o '')" ''
expect_match <(offers heap -o x -- mkdi) '^mkdir$'

mkdir functions
cp "$packaging/completion.zsh" functions/_hone
touch some.profile
TERM=dumb zsh "$HERE/programs/complete.zsh" "$WORK/functions" 'hone exp' 'hone merge --skip-b' \
  'hone export --format pp' 'hone profdata ov' 'hone profdata merge --failure-mode=w' \
  'hone show som' 'hone heap -o x -- sha256s' >completed.txt
diff completed.txt - <<'END'
hone export
hone merge --skip-bad
hone export --format pprof
hone profdata overlap
hone profdata merge --failure-mode=warn
hone show some.profile
hone heap -o x -- sha256sum
END
