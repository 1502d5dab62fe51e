#!/bin/bash
# Builds a Debian 13 machine into the empty directory $1: disk.img, vmlinuz, initrd.img, and root's SSH key.
set -euo pipefail
cd "$1"

packages=(
  linux-image-cloud-amd64 systemd-sysv udev kmod dbus openssh-server iproute2 nftables iptables
  network-manager systemd-resolved systemd-zram-generator dnsmasq-base
  runc mmdebstrap
)
mmdebstrap --mode=root --variant=minbase --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
  --dpkgopt=force-unsafe-io --include="${packages[*]}" trixie root

ssh-keygen -q -t ed25519 -N '' -f key
install -D -m 600 key.pub root/root/.ssh/authorized_keys
echo "* $(<root/etc/ssh/ssh_host_ed25519_key.pub)" >known_hosts
echo vm.lab.test >root/etc/hostname
echo '127.0.0.1 localhost' >root/etc/hosts
ln -sf ../run/systemd/resolve/stub-resolv.conf root/etc/resolv.conf

# The test makes the file: mkfs would give it holes.
echo '/swapfile none swap sw 0 0' >root/etc/fstab

# The machine is cut off from every network, so it is its own upstream name server.
install -m 600 /dev/stdin root/etc/NetworkManager/system-connections/wired.nmconnection <<'CONNECTION'
[connection]
id=wired
type=ethernet
interface-name=eth0
[ipv4]
method=manual
address1=10.0.2.15/24,10.0.2.2
dns=10.0.2.15
[ipv6]
method=disabled
CONNECTION
cat >root/etc/systemd/system/upstream-dns.service <<'UNIT'
[Unit]
StartLimitIntervalSec=0
[Service]
Restart=always
RestartSec=3
ExecStart=dnsmasq -k --user=nobody --bind-interfaces --listen-address=10.0.2.15 --no-resolv --no-hosts --local=/#/ --host-record=vm.lab.test,10.0.2.15
[Install]
WantedBy=multi-user.target
UNIT
chroot root systemctl -q enable upstream-dns

cp root/boot/vmlinuz-* vmlinuz
cp root/boot/initrd.img-* initrd.img
mkfs.ext4 -q -d root disk.img 30G
rm -rf --one-file-system root
