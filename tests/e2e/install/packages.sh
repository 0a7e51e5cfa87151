#!/usr/bin/env bash
# plain-only
# The .deb and the tarball hold the same files, and the .deb asks for every library that they need.
. "$(dirname "$0")/../common.sh"

cpack --config "$HONE_BUILD/CPackConfig.cmake" -B . >/dev/null
dpkg-deb -x hone_*.deb deb
tar -xf hone-*.tar.gz
diff -r deb/usr hone-*-linux-*/
expect_equal "$(dpkg-deb -c hone_*.deb | cut -d" " -f2 | sort -u)" root/root

dpkg-deb -f hone_*.deb Depends | tr , '\n' | awk '{ print $1 }' | sort >declared.txt
objdump -p deb/usr/bin/hone | awk '/NEEDED/ { print "*/'"$TARGET"'-linux-gnu/" $2 }' |
  xargs dpkg-query -S | cut -d: -f1 | sort -u >needed.txt
expect_match needed.txt ^libc6$
expect_equal "$(comm -13 declared.txt needed.txt)" ''
expect_equal "$(deb/usr/bin/hone --version)" "hone $(dpkg-deb -f hone_*.deb Version)"
