#!/usr/bin/env bash
# The static checks.
#   lint.sh [PATH...]            checks the tree, or only the files under the paths
#   lint.sh --built [PATH...]    the same, after `make build-plain WERROR=1`
#   lint.sh --format [PATH...]   reformats instead
# Folders named "programs" hold deliberately odd inputs, and are left out.
set -euo pipefail
cd "$(dirname "$0")/.."

format=(--dry-run -Werror)
if [[ ${1:-} == --format ]]; then
  format=(-i)
  shift
elif [[ ${1:-} == --built ]]; then
  is_built=1
  shift
fi
paths=("$@")

# sources REGEX: the project's files that match.
sources() {
  git ls-files --cached --others --exclude-standard -- "${paths[@]}" |
    { grep -E "$1" || true; } | { grep -v /programs/ || true; } |
    while read -r file; do [[ ! -e $file ]] || echo "$file"; done
}

sources '\.[ch]$' | xargs -r clang-format-14 "${format[@]}"
[[ ${format[0]} != -i ]] || exit 0

sources '\.sh$|^\.ci/run$' | xargs -r -P "$(nproc)" -n 20 shellcheck -x -P SCRIPTDIR

sources '\.py$' | xargs -r /usr/bin/python3 -m flake8
# A folder is a program of its own, and its modules' names may recur in another.
sources '\.py$' | xargs -r dirname | sort -u | while read -r folder; do
  /usr/bin/python3 -m mypy --no-error-summary "$folder"/*.py
done

# Debian's modules are not on the path of every build of Node.js.
sources '\.js$' | NODE_PATH=/usr/share/nodejs xargs -r eslint --format unix
[[ -z $(sources '\.[jt]s$') ]] || tsc --project jsconfig.json

# gcc's warnings need its optimizer, so this is the ordinary build. clang's come with clang-tidy.
if [[ -z ${is_built:-} ]]; then
  cmake -G Ninja -S . -B build --log-level=WARNING -DHONE_TESTS=ON -DHONE_WERROR=ON
  cmake --build build
fi
sources '\.c$' | xargs -r -P "$(nproc)" -n 4 clang-tidy-14 -p build --quiet \
  --checks='clang-diagnostic-*' --extra-arg=-Wno-unknown-warning-option 2>&1 |
  { grep -v ' generated\.$' || true; }
