# Sourced by the tests of bundles. Each runs as root in a private mount namespace, with overlays on
# the system's folders and an empty package database, so that nothing on the machine changes. The
# overlay on /usr matters: hone may choose to tune libc or the shell along with the sample.
# shellcheck shell=bash disable=SC2034
if [[ -z ${IN_SANDBOX:-} ]]; then
  sandbox=(unshare --mount)
  ((EUID == 0)) || sandbox+=(--map-root-user)
  if ! "${sandbox[@]}" true; then
    echo "This system allows no private mount namespace, which the test needs to be safe." >&2
    exit 77
  fi
  REAL_UID=$EUID IN_SANDBOX=1 exec "${sandbox[@]}" bash "$0"
fi
. "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
exec </dev/null
PATH=$PATH:/usr/sbin:/sbin

# In a user namespace, overlayfs can rename a folder only if it may use user.* attributes.
overlay=(mount -t overlay)
((REAL_UID == 0)) || overlay+=(-o userxattr)
LAYERS=$(mktemp -d)
mount -t tmpfs none "$LAYERS"
for folder in /usr /bin /sbin /lib /lib64 /opt /var/lib; do
  [[ -d $folder && ! -L $folder ]] || continue
  mkdir -p "$LAYERS$folder"/{upper,work}
  "${overlay[@]}" -o "lowerdir=$folder,upperdir=$LAYERS$folder/upper,workdir=$LAYERS$folder/work" none "$folder"
done
umount --lazy "$LAYERS"
rmdir "$LAYERS"
for folder in /etc/apt/apt.conf.d /var/lib/{apt,dpkg,hone} /var/{cache/apt,log}; do
  [[ ! -d $folder ]] || mount -t tmpfs -o mode=755 none "$folder"
done
export TMPDIR=$WORK/tmp XDG_CACHE_HOME=$WORK/cache
mkdir "$TMPDIR"

SAMPLE=/opt/hone-sample
HOOK=/etc/apt/apt.conf.d/80hone

# build_sample FOLDER [FLAG...]: the files expect to end up in SAMPLE. `alias` is a hard link.
build_sample() {
  local build=(gcc -O1 "$HERE/programs/work.c" "${@:2}")
  local program=("${build[@]}" -DMAIN -L"$1" -lwork "-Wl,-rpath,$SAMPLE")
  mkdir -p "$1"
  "${build[@]}" -DPART=library -shared -fPIC -o "$1/libwork.so"
  "${build[@]}" -DPART=plugin -shared -fPIC -o "$1/plugin.so"
  "${program[@]}" -DPART=driver -o "$1/driver"
  "${program[@]}" -DPART=child -O2 -o "$1/child"
  ln "$1/driver" "$1/alias"
}

# tune ARG...: leaves the result in ./result, and the notes in ./notes.
tune() {
  hone tune "$@" >result 2>notes || die "hone tune $* failed: $(<notes)"
  expect_equal "$(ls -A "$TMPDIR")" ""
}

# Makes the bundle ./fast of driver and libwork.so.
tune_two() { tune $SAMPLE/{driver,libwork.so} -o fast --runs 0 -- $SAMPLE/driver self 1 library 1; }

# files_of BUNDLE: the names of its files, sorted, on one line.
files_of() { jq -r '.files[].path' "$1/manifest.json" | sed 's|.*/||' | sort | xargs; }

# ./versions FILE...: for each file of the sample, prints original, instrumented or tuned.
cat >versions <<END
#!/bin/sh
for name; do
  if grep -qF .hone.counters "$SAMPLE/\$name"; then echo instrumented
  elif grep -qF .hone.text "$SAMPLE/\$name"; then echo tuned
  else echo original; fi
done | xargs
END
chmod +x versions

# Everything about the sample's files but their content.
metadata() {
  (cd $SAMPLE && find . -type f -printf '%p %m %U %G %n %T@\n' | sort && getfattr -d -m - ./*)
}
snapshot() { metadata && cksum $SAMPLE/*; }

expect_no_state() { expect_equal "$(shopt -s nullglob dotglob && echo /var/lib/hone/* /etc/apt/apt.conf.d/*)" ''; }

# pack FOLDER NAME VERSION: builds VERSION.deb.
pack() {
  mkdir "$1/DEBIAN"
  printf '%s\n' "Package: $2" "Version: $3" 'Architecture: all' 'Maintainer: none' \
    'Description: a sample' >"$1/DEBIAN/control"
  dpkg-deb --root-owner-group -Znone --build "$1" "$3.deb" >/dev/null
}
apt() {
  apt-get -y -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null \
    -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 --allow-downgrades "$@" >apt.log 2>&1 ||
    die "apt-get $* failed: $(<apt.log)"
}
# expect_status EXIT_STATUS WORDS [BUNDLE]
expect_status() {
  local status=0
  hone status "${@:3}" >listed || status=$?
  expect_equal "$status $(cut -d' ' -f1 listed | xargs)" "$1 $2"
}

# Sets up apt and dpkg, and installs 1.deb.
install_first_release() {
  mkdir -p /var/lib/dpkg/{info,updates} /var/lib/apt/lists/partial /var/log/apt
  touch /var/lib/dpkg/status
  # dpkg would remove /opt with the sample if no other package had it.
  mkdir -p base/opt/hone-base
  pack base hone-base 0
  apt install ./0.deb ./1.deb
}
