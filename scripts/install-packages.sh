#!/usr/bin/env bash
# Installs the Debian packages of the named groups that are missing. The group G is every file
# scripts/packages/G.txt and G-*.txt, with one package on a line. NAME:arm64 is a library for
# programs that run under qemu; on another architecture it is unpacked under /usr/local/lib/hone-arm64.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/packages"

lists=()
for group; do lists+=("$group"{.tx[t],-*.txt}); done
mapfile -t wanted < <(sed 's/ *#.*//; /^$/d' "${lists[@]}" </dev/null | sort -u)

if ! command -v dpkg-query >/dev/null; then
  echo "Not a Debian system; install the equivalents of: ${wanted[*]}" >&2
  exit 0
fi

as_root=()
((EUID == 0)) || as_root=(sudo)
foreign_root=/usr/local/lib/hone-arm64
for i in "${!wanted[@]}"; do
  [[ ${wanted[i]} == *:arm64 ]] || continue
  name=${wanted[i]%:*}
  wanted[i]=$name
  [[ $(dpkg --print-architecture) == arm64 || -d $foreign_root/usr/share/doc/$name ]] ||
    "${as_root[@]}" ../../bench/workloads/unpack-arm64.sh $foreign_root "$name"
done

mapfile -t missing < <(
  dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u |
    comm -13 - <(printf '%s\n' "${wanted[@]}" | sort -u)
)
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get -qq update

# Debian 12 has its newest LLVM only in the security suite, which debootstrap does not list. That
# suite is then added for this one installation.
apt_options=(-qq -o DPkg::Lock::Timeout=600)
if ! apt-get --simulate install "${missing[@]}" &>/dev/null &&
  grep -qsx VERSION_CODENAME=bookworm /etc/os-release &&
  [[ $(apt-cache policy) != *n=bookworm-security* ]]; then
  echo "Some of them come from bookworm-security" >&2
  parts=$(mktemp -d)
  trap 'rm -r "$parts"' EXIT
  cp -r /etc/apt/sources.list.d/. "$parts"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' | sed -n 1p)
  echo "deb ${mirror%/}-security bookworm-security main" >"$parts/hone.list"
  apt_options+=(-o Dir::Etc::SourceParts="$parts")
  "${as_root[@]}" apt-get "${apt_options[@]}" update
fi
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get "${apt_options[@]}" \
  install --no-install-recommends "${missing[@]}" >/dev/null
