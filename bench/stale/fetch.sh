#!/usr/bin/env bash
# Puts a release of a program in a new folder, with a link named "program" to its binary.
#   fetch.sh PROGRAM SOURCE VERSION FOLDER
#
# SOURCE is debian or conda. Debian's VERSION may be "oldest" or "newest" of those in the package lists.
set -euo pipefail
programs=$(cd "$(dirname "$0")/programs" && pwd)
program=$1 source=$2 version=$3 folder=$4
rm -rf "$folder"

# unpack PACKAGE PATH
unpack() {
  local order=(sort -V)
  [[ $version == oldest ]] || order+=(-r)
  mkdir -p "$folder"
  cd "$folder"
  apt-get -qq -o APT::Sandbox::User=root download \
    "$1=$(apt-cache madison "$1" | awk '/Packages$/ { print $3 }' | "${order[@]}" | sed -n 1p)"
  dpkg-deb -x ./*.deb .
  ln -s "$2" program
}

# install_conda PACKAGE PATH
install_conda() {
  micromamba create --quiet --yes --always-copy --prefix "$folder" --override-channels \
    --channel conda-forge "$1==$version"
  ln -s "$2" "$folder/program"
}

# With "-relinked" after the version, the functions are the same but in another order.
link_clang() {
  local number=${version%-relinked} order=()
  local llvm=/usr/lib/llvm-$number
  [[ $version == "$number" ]] || order=('-Wl,--shuffle-sections=.text*=-1')
  mkdir -p "$folder"
  clang++-22 -std=c++17 -O1 -w -fPIE -pie -fno-exceptions -fuse-ld=lld -I"$llvm/include" \
    -Wl,--emit-relocs,--gc-sections,--build-id,--strip-debug "${order[@]}" "$programs/clang_main.cpp" \
    "$llvm"/lib/libclang[A-Z]*.a "$llvm"/lib/libLLVM[A-Za-z]*.a -lz -l:libzstd.a -ltinfo -o "$folder/clang"
  ln -s "$("clang-$number" -print-resource-dir)/include" "$folder/include"
  ln -s clang "$folder/program"
}

case $program-$source in
postgres-debian) unpack postgresql-15 usr/lib/postgresql/15/bin/postgres ;;
redis-debian) unpack redis-tools usr/bin/redis-check-rdb ;;
postgres-conda) install_conda postgresql bin/postgres ;;
redis-conda) install_conda redis-server bin/redis-server ;;
sqlite-conda) install_conda sqlite bin/sqlite3 ;;
clang-debian) link_clang ;;
cc1plus-debian)
  mkdir -p "$folder"
  cp "$("g++-$version" -print-prog-name=cc1plus)" "$folder"
  ln -s "/usr/lib/gcc/x86_64-linux-gnu/$version/include" "$folder/include"
  ln -s cc1plus "$folder/program"
  ;;
*)
  echo "$0: there is no $program from $source" >&2
  exit 2
  ;;
esac
