#!/usr/bin/env bash
# Runs a function of a case as the user nobody, on a throwaway overlay of the system. The caller is
# root, and has made new mount, network, process, IPC and host-name namespaces.
#   sandbox.sh WORK LAYER PROFILES FUNCTION
# The files under LAYER replace the system's. WORK/prepared appears as /sweep, where only a function
# named prepare_* leaves changes. PROFILES appears as /run/profiles.
set -euo pipefail
work=$1 layer=$2 profiles=$3 function=$4
project=$(cd "$(dirname "$0")/../.." && pwd)
disk_limit=4g memory_limit=$((4 << 30)) process_limit=2000

scratch=$work/mounts root=$work/mounts/root
mount -t tmpfs -o size=$disk_limit,mode=755 none "$scratch"
mkdir -p "$root" "$scratch"/{system,sweep}/{upper,work}
# overlay NAME LOWER TARGET
overlay() { mount -t overlay -o "lowerdir=$2,upperdir=$scratch/$1/upper,workdir=$scratch/$1/work" none "$3"; }
overlay system / "$root"
mkdir -p "$root/sweep"
if [[ $function == prepare_* ]]; then
  mount --bind "$work/prepared" "$root/sweep"
else
  overlay sweep "$work/prepared" "$root/sweep"
fi
cp -r --remove-destination --preserve=mode "$layer/." "$root"

cd "$root"
for folder in tmp var/tmp run dev; do mount -t tmpfs -o size=$disk_limit none $folder; done
mkdir dev/{pts,shm} run/{profiles,project} tmp/{case,home}
chmod 1777 dev/shm
chown nobody:nogroup tmp/{case,home}
cp -a /dev/{null,zero,full,random,urandom,fd,stdin,stdout,stderr} dev
mount -t devpts -o ptmxmode=666 none dev/pts
ln -s pts/ptmx dev/ptmx
mount -t proc none proc
mount --bind "$profiles" run/profiles
mount --bind -o ro "$project" run/project
ip link set lo up
hostname localhost

start=/tmp/case
[[ $function != prepare_* ]] || start=/sweep/${function#prepare_}

# Root runs nothing of the overlay.
# The output goes through pipes of the new user's, so that /dev/stdout can be opened.
# shellcheck disable=SC2016
exec prlimit --data=$memory_limit --nproc=$process_limit --core=0 --nofile=4096 setpriv --no-new-privs \
  chroot --userspec="+$(id -u nobody):+$(id -g nobody)" --groups= . \
  env -i --default-signal --chdir="$start" PATH=/usr/bin:/usr/sbin HOME=/tmp/home LC_ALL=C.UTF-8 TZ=UTC \
  SOURCE_DATE_EPOCH=1000000000 \
  bash -euo pipefail -c '. /run/project/bench/sweep/cases.sh; umask 022; ("$0") | cat' "$function"
