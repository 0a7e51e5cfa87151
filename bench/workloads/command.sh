#!/usr/bin/env bash
# Runs a whole command as a user would, with the system's own programs, and prints the SHA-256 of
# what it made.   command.sh clang++|clang|make|postgres|cargo train|test
#
# "test" is held out from training.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
name=$1 input=$2
export LC_ALL=C.UTF-8 PATH=/usr/bin:/bin
unset MAKEFLAGS
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

build_library() {
  local parts=(elf layout)
  [[ $input == train ]] || parts=(base process)
  make -s -f "$here/inputs/library.mk" SOURCE="$here/../.." PARTS="${parts[*]}"
  cat library.so
}

# Much of each run is start-up.
compile_small_files() {
  local source
  for _ in {1..15}; do
    for source in "$here/programs/small_c/$input"/*.c; do clang-22 -O2 -c "$source"; done
  done
  cat ./*.o
}

# Builds one of Debian's packaged crates, as the dependency of an empty one.
build_crate() {
  local crate=aho-corasick
  [[ $input == train ]] || crate=regex-syntax
  printf '%s\n' '[package]' 'name = "empty"' 'version = "0.0.0"' '[lib]' 'path = "/dev/null"' \
    '[dependencies]' "$crate = '*'" >Cargo.toml
  CARGO_HOME=$folder/home cargo build --quiet --offline --release --jobs 1 \
    --config 'source.crates-io.replace-with="debian"' \
    --config 'source.debian.directory="/usr/share/cargo/registry"'
  cat target/release/deps/lib"${crate/-/_}"-*.rlib
}

case $name in
clang++) clang++-22 -O2 -std=c++20 -w -S "$here/inputs/compiler_$input.cpp" -o - ;;
clang) compile_small_files ;;
make) build_library ;;
postgres) "$here/postgres.sh" "$input" /usr/lib/postgresql/15/bin/postgres ;;
cargo) build_crate ;;
*)
  echo "$0: there is no command '$name'" >&2
  exit 2
  ;;
esac | sha256sum
