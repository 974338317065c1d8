#!/usr/bin/env bash
# Boots a disposable copy of this machine: its files under an overlay, a network with only loopback,
# and systemd with none of the machine's services. It lasts until standard input closes. Needs root.
#
#   machine.sh FOLDER...    these are seen there too, even if they are on other filesystems
set -euo pipefail

stop() {
    # The first process of a pid namespace takes all the others with it.
    xargs -r kill -KILL <"$cgroup/cgroup.procs" 2>/dev/null || true
    while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.02; done
    find "$cgroup" -depth -type d -delete
    rmdir "$scratch"
}

if [[ ${1:-} != --inside ]]; then
    cgroups=$(findmnt --noheadings --first-only --output TARGET --types cgroup2)
    cgroup=$(mktemp -d "$cgroups/weir-XXXXXX")
    scratch=$(mktemp -d)
    trap stop EXIT
    (
        echo "$BASHPID" >"$cgroup/cgroup.procs"
        exec unshare --mount --net --uts --ipc --cgroup --pid --fork --kill-child "$0" --inside "$scratch" "$@" >&2
    ) &
    disown
    until init=$(cat "/proc/$!/task/$!/children") && [[ -S /proc/${init% }/root/run/systemd/private ]] &&
        [[ $(cat "/proc/${init% }/comm") == systemd && -n $init ]]; do
        kill -0 $!
        sleep 0.02
    done
    echo "${init% }"
    cat >/dev/null
    exit
fi

mount -t tmpfs tmpfs "$2"
cd "$2"
mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work overlay root
cd root
mount -t proc proc proc
# systemd would otherwise tune the kernel, which is the real machine's.
mount --bind --read-only proc/sys proc/sys
mount -t sysfs --read-only sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
mount -t tmpfs tmpfs tmp
for folder in "${@:3}"; do
    mkdir -p ".$folder"
    mount --bind --read-only "$folder" ".$folder"
done
cp --archive /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
ln -s pts/ptmx dev/ptmx
mkdir old
pivot_root . old
umount --lazy /old
rm -rf /etc/systemd/system/* /lib/systemd/{system/*.wants,system/*audit.socket,system-generators}
ip link set lo up
hostname localhost
exec env --ignore-environment container=weir-test /lib/systemd/systemd --unit=systemd-journald.service --log-target=journal
