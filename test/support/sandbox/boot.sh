#!/bin/sh
# Boots systemd on a throwaway copy of this system. Runs as PID 1 of new namespaces.
# Usage: boot.sh FOLDER [HOST_PATH PATH_INSIDE]...
set -eu
folder=$1
root=$folder/scratch/root
shift

# Every write lands in memory.
mount -t tmpfs tmpfs "$folder/scratch"
mkdir "$root" "$folder/scratch/upper" "$folder/scratch/work"
mount -t overlay overlay -o "lowerdir=/,upperdir=$folder/scratch/upper,workdir=$folder/scratch/work" "$root"

bind() {
  if [ -d "$2" ]; then mkdir -p "$root$3"; else rm -f "$root$3" && touch "$root$3"; fi
  mount --bind -o "$1" "$2" "$root$3"
}

# None of the host's units, generators or cloud-init settings.
for path in /dev /run /tmp /etc/cloud /etc/systemd /usr/lib/systemd/system \
  /usr/lib/systemd/system-generators /usr/local/bin /var/lib/cloud /var/lib/containerd /var/lib/kubelet /var/log; do
  mkdir -p "$root$path"
  mount -t tmpfs -o mode=755 tmpfs "$root$path"
done
cp -R "$folder/files/." "$root"
bind rw "$folder/shared" /run/shared
while [ $# -gt 0 ]; do
  bind ro "$1" "$2"
  shift 2
done

# No disks, console or kernel log.
for device in null zero random urandom; do bind rw "/dev/$device" "/dev/$device"; done
touch "$root/dev/kmsg"
ln -s /proc/self/fd "$root/dev/fd"
ln -s /run/shared/console "$root/dev/console"

# The kernel's settings are read-only. The kubelet finds the three that it wants already set.
mount -t proc proc "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=$(mktemp -p "$folder/scratch")
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "$root/proc/sys/${setting%=*}"
done
mount -t sysfs -o ro sysfs "$root/sys"
# In a cgroup namespace, this shows only the sandbox's own group.
mount -t cgroup2 cgroup2 "$root/sys/fs/cgroup"

cd "$root"
mkdir .host
pivot_root . .host
umount -l /.host
exec env -i container=sandbox \
  setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-mknod,-syslog \
  /usr/lib/systemd/systemd --unit=multi-user.target --log-target=console
