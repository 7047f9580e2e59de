#!/bin/bash
# The half of harness.container that needs root. It is a script so that it also runs in a guest.
#
#   container.sh make VERSIONS CGROUP   makes a cgroup on "v1", "v2" or "v1 v2"
#   container.sh remove CGROUP          kills what is in it and under it, and removes it everywhere
#   container.sh run BUNDLE             runs a container as an engine would, and leaves nothing
set -euo pipefail
shopt -s extglob

# Memory is left out, so that a limit set on the test run still holds. Only crun joins
# cpuset, whose groups need setting up.
mount_points() {
	local versions=$1 point type options
	while read -r _ point type options _; do
		case "$versions:$type:,$options," in
		*v2*:cgroup2:*) echo "$point" ;;
		*v1*:cgroup:*,@(cpu|cpuacct|pids|freezer|devices),*) echo "$point" ;;
		*cpuset*:cgroup:*,cpuset,*) echo "$point" ;;
		esac
	done </proc/self/mounts
}

make_cgroup() {
	local point directories=()
	for point in $(mount_points "$1"); do
		directories+=("$point$2")
	done
	mkdir -p "${directories[@]}"
}

remove_tree() {
	local directory=$1 child pid
	for child in "$directory"/*/; do
		[ ! -d "$child" ] || remove_tree "${child%/}"
	done
	while [ -d "$directory" ] && ! rmdir "$directory" 2>/dev/null; do
		# A member from another pid namespace is listed as 0, which kill takes as "us".
		while read -r pid; do
			[ "$pid" = 0 ] || kill -KILL "$pid" 2>/dev/null || true
		done <"$directory/cgroup.procs" || true
		sleep 0.01
	done
}

remove_cgroup() {
	local point
	[[ $1 = /backdraft-test-* ]]
	for point in $(mount_points "v1 v2 cpuset"); do
		remove_tree "$point$1"
	done
}

limit_cpu() {
	local point ancestor part
	for point in $(mount_points "$versions"); do
		if [ -e "$point$cgroup/cpu.cfs_quota_us" ]; then
			echo "$quota_us" >"$point$cgroup/cpu.cfs_quota_us"
		elif grep -qsw cpu "$point/cgroup.controllers"; then
			ancestor=$point
			for part in ${cgroup//\// }; do
				echo +cpu >"$ancestor/cgroup.subtree_control"
				ancestor+=/$part
			done
			echo "$quota_us" >"$ancestor/cpu.max"
		fi
	done
}

mount_root() {
	local lower=$image
	if [ "$root" = directory ]; then
		mount --bind "$image" rootfs
		return
	fi
	[ "$root" = overlay ] || mount -t tmpfs -o mode=755 tmpfs layers
	if [ "$root" = overlay-in-memory ]; then
		lower=$PWD/layers/lower
		cp -a "$image" "$lower"
	fi
	mkdir -p layers/upper layers/work
	[ ! -d /kernel/lib/modules ] || modprobe -d /kernel overlay
	mount -t overlay -o "lowerdir=$lower,upperdir=$PWD/layers/upper,workdir=$PWD/layers/work" \
		overlay rootfs
}

# crun refuses a hybrid host, so it is shown only the v1 hierarchies that we use. It makes
# directories for the others too, which must not end up in the machine's own /sys/fs/cgroup.
show_only_v1() {
	local point
	[ -n "$(mount_points v1)" ] || return 0
	mount -t tmpfs tmpfs view
	for point in $(mount_points "v1 cpuset"); do
		mount --bind --mkdir "$point" "view/${point##*/}"
	done
	mount --move view /sys/fs/cgroup
}

# In a mount namespace of its own, so that the root's mounts end with the container.
start() {
	local point manager=cgroupfs options=()
	mount_root
	if [ -z "$managed" ]; then
		manager=disabled
		for point in $(mount_points "$versions"); do
			echo $$ >"$point$cgroup/cgroup.procs"
		done
	fi
	show_only_v1
	# An initramfs cannot be pivoted away from.
	[[ $(</proc/self/mounts) != "rootfs / "* && $(</proc/self/mounts) != "none / rootfs"* ]] ||
		options+=(--no-pivot)
	exec crun --root "$host_root/run/crun" --cgroup-manager "$manager" run --no-new-keyring \
		"${options[@]}" "$id"
}

run() {
	local status=0
	if [ -z "$managed" ]; then
		make_cgroup "$versions" "$cgroup"
		[ -z "$quota_us" ] || limit_cpu
	fi
	# Two containers that start together would both create the same directories.
	flock "$host_root" cp -a files/. "$host_root"
	unshare --mount --propagation private bash "$0" start "$PWD" || status=$?
	remove_cgroup "$cgroup"
	(cd "$host_root" && rm -f "${files[@]}")
	return "$status"
}

case $1 in
make) make_cgroup "$2" "$3" ;;
remove) remove_cgroup "$2" ;;
run | start)
	cd "$2"
	declare id cgroup versions managed quota_us root image host_root files
	# shellcheck source=/dev/null
	source ./settings
	"$1"
	;;
esac
