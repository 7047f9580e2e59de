#!/bin/bash
# scratch-root.sh CHECKOUT DIRECTORY SCRIPT: runs a bash script as root in a throw-away copy of the
# machine's root file system, in which it may install things. It starts in DIRECTORY, which alone
# is shared, and cannot see CHECKOUT. Run it under `unshare --mount`. Exits with 77 if it cannot work.
set -eu

checkout=$1 directory=$2 layers=$2/.layers
root=$layers/root
mount --mkdir -t tmpfs tmpfs "$layers"
mkdir "$layers/upper" "$layers/work" "$root"
mount -t overlay -o "lowerdir=/,upperdir=$layers/upper,workdir=$layers/work" overlay "$root" || exit 77
[ -x "$root/usr/bin/env" ] || exit 77

for place in /proc /sys /dev; do
	mount --rbind "$place" "$root$place"
done
# With an empty /run, a package's scripts find no service manager to talk to.
for place in /run /tmp "$checkout"; do
	mount --mkdir -t tmpfs tmpfs "$root$place"
done
mount --mkdir --bind "$directory" "$root$directory"
exec chroot "$root" env -i -C "$directory" HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin \
	bash -ec "$3"
