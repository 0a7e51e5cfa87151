# Declares the sweep's cases. Run as a script, it lists them, one on a line.
#
# The function case_NAME runs in an empty folder of the sandbox. What it prints and its exit status
# must not depend on the version of its files. If there is a function prepare_NAME, it runs once
# before that, in /sweep/NAME, and what it leaves there is kept.
#
# A case names its files with these words:
#   PATH          a file, or a shell pattern
#   package:NAME  the ELF files of a Debian package
#   needs:PATH    a file and the libraries that it loads, except the C and C++ runtimes
#   source:NAME   no file; Debian's source package is unpacked as /sweep/sources/NAME
#   conda:NAME    no file; conda-forge's package is installed under /sweep/conda
#   without:tables  no file; hone gets the case's files without their unwind tables
#
# If a file has an unstripped twin beside it, as PATH.twin, each patch is checked against its symbols.
# shellcheck shell=bash disable=SC2034
DATA=/sweep/data INPUT=test
cases=$(dirname "${BASH_SOURCE[0]}")
# shellcheck source=../stock/cases.sh
. "$cases/../stock/cases.sh"

declare -A KINDS
for name in "${CASES[@]}"; do KINDS[$name]=work FILES[$name]=${FILES[$name]#* }; done

# declare_case KIND NAME WORD...
declare_case() {
  CASES+=("$2")
  KINDS[$2]=$1 FILES[$2]=${*:3}
}
# The case gives its programs real work.
work() { declare_case work "$@"; }
# The case runs a package's own tests, and prints "passed NAME" or "failed NAME" for each.
suite() { declare_case suite "$@"; }
# The case only asks programs for their versions.
version() { declare_case version "$@"; }

# try COMMAND...: prints the command's name, its exit status and a checksum of all that it printed. The
# two streams are kept apart, because a pipeline writes to them in no fixed order.
try() {
  local status=0
  "$@" >/tmp/home/output 2>/tmp/home/errors || status=$?
  echo "$1: status $status, $(cat /tmp/home/{output,errors} | cksum)"
}

# each_line: tries each line of standard input as a shell command.
each_line() {
  local line
  while read -r line; do
    echo -n "$line => "
    try eval "$line" </dev/null
  done
}

# outcome NAME COMMAND...: for a suite. The status 77 means that the test skipped itself.
outcome() {
  local status=0
  timeout 120 "${@:2}" </dev/null >&2 || status=$?
  case $status in
  0) echo "passed $1" ;;
  77) echo "skipped $1" ;;
  *) echo "failed $1" ;;
  esac
}

# tap_outcomes NAME COMMAND...: the same for each test of a program that prints TAP.
tap_outcomes() {
  { timeout 120 "${@:2}" </dev/null || echo "not ok exit-$?"; } | LC_ALL=C mawk -v name="$1" '
    /^ok/ { print (/# *(skip|SKIP)/ ? "skipped" : "passed"), name, $2 }
    /^not ok/ { print (/# *TODO/ ? "skipped" : "failed"), name, $3 }'
}

# The inputs that the cases share.
prepare_data() {
  python3 "$cases/../stock/make_data.py" .
  gcc -x c - -o nothing <<<'int main(void) { return 0; }'
  build_program
  cd "$in" || return
  head -n 3000 text >small
  ppmforge -seed 1 -width 96 -height 80 -clouds | ppmlabel -size 20 -y 40 -text hone >image.ppm
  ppmtopgm image.ppm >image.pgm
  pamditherbw -dither8 image.pgm | pamtopnm >image.pbm
  sox -R -n -r 22050 -b 16 -c 2 sound.wav synth 2 sine 200-3000 pluck 330
}

# Loads each library in /run/profiles/libraries and does nothing with it.
load_only() {
  local library
  while read -r library; do LD_PRELOAD=$library /sweep/data/nothing || true; done </run/profiles/libraries
}

for file in "$cases"/cases/*.sh; do
  # shellcheck source=/dev/null
  . "$file"
done

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  for name in "${CASES[@]}"; do
    preparation=$(declare -f "prepare_$name" | cksum) definition=$(declare -f "case_$name" | cksum)
    declare -F "prepare_$name" >/dev/null || preparation=none
    echo "$name ${KINDS[$name]} ${preparation% *} ${definition% *} ${FILES[$name]//$'\n'/ }"
  done
fi
