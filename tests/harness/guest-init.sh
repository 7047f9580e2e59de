#!/busybox sh
# The guest's first process. It mounts the host's directories at their own paths, and then runs the
# jobs that harness.guest names on the second serial port.
# shellcheck shell=dash
set -e

/busybox mkdir -p /early /proc /sys /dev /run /tmp /root /var/tmp
/busybox --install -s /early
export PATH=/early
chmod 1777 /tmp /var/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/shm
ln -s /proc/self/fd /dev/fd
ip link set lo up

for module in /modules/*; do
	insmod "$module"
done
while read -r tag access directory; do
	mkdir -p "$directory"
	mount -t 9p -o "$access,trans=virtio,version=9p2000.L,cache=loose,msize=512000" \
		"$tag" "$directory"
done </shares
for directory in bin sbin lib lib64; do
	ln -s "usr/$directory" "/$directory"
done

exec 3<>/dev/ttyS1
stty raw -echo <&3
echo ready >&3
# In a subshell, since the SIGCHLD of an orphan would make `read` drop the start of the line.
while job=$(read -r line <&3 && echo "$line"); do
	status=0
	PATH=/usr/sbin:/usr/bin HOME=/root /early/setsid /bin/bash "$job/script" \
		</dev/null >/run/stdout 2>/run/stderr 3>&- &
	wait $! || status=$?
	kill -KILL -$! 2>/dev/null || true
	cp /run/stdout /run/stderr "$job"
	sync
	echo "$status" >&3
done
