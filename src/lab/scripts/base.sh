#!/bin/bash
# Builds what every lab shares, from Debian 13, into the empty folder $1:
#   root/      a bare host
#   hub/       a layer over it, with the hub's programs and the hosts' package repository
#   unpacked/  the packages that go into the bundle
set -euo pipefail
cd "$1"

offered=("nftables iptables" haproxy keepalived firewalld ufw fish zsh tcsh busybox
  "nfs-ganesha nfs-ganesha-vfs" nfs-common libnfs-utils)
hub=(dnsmasq-base haproxy docker-registry busybox)
bundled=(etcd-server etcd-client containerd runc containernetworking-plugins busybox)

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

mmdebstrap --mode=root --variant=minbase --keyring="$keyring" --skip=cleanup/apt/lists \
  --include=systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2 \
  --dpkgopt=force-unsafe-io \
  --dpkgopt='path-exclude=/usr/share/doc/*' \
  --dpkgopt='path-exclude=/usr/share/man/*' \
  --dpkgopt='path-exclude=/usr/share/locale/*' \
  trixie root

# download FOLDER PACKAGE...: the packages, and whatever they need that a bare host lacks.
download() {
  mkdir -p "root/$1/partial"
  chroot root apt-get install -qq --download-only --no-install-recommends \
    -o APT::Sandbox::User=root -o Dir::Cache::Archives="/$1" "${@:2}"
}
for names in "${offered[@]}"; do
  read -ra packages <<<"$names"
  download offered "${packages[@]}"
done
download hub "${hub[@]}"
mkdir root/bundled
chroot root env -C /bundled apt-get download -qq -o APT::Sandbox::User=root "${bundled[@]}"

unpack() {
  for package in root/"$1"/*.deb; do chroot root dpkg-deb --fsys-tarfile "${package#root}" | tar -xC "$2" ./usr; done
}
mkdir -p hub/srv/apt unpacked
unpack hub hub
unpack bundled unpacked

for package in root/offered/*.deb; do
  name=${package##*/}
  name=${name//%3a/-}
  chroot root dpkg-deb --field "${package#root}"
  echo "Filename: ./$name"
  echo "Size: $(stat -c %s "$package")"
  echo "SHA256: $(sha256sum <"$package" | cut -d' ' -f1)"
  echo
  mv "$package" "hub/srv/apt/$name"
done >hub/srv/apt/Packages
cat >hub/srv/apt/Release <<RELEASE
Date: Thu, 01 Jan 2015 00:00:00 UTC
SHA256:
 $(sha256sum <hub/srv/apt/Packages | cut -d' ' -f1) $(stat -c %s hub/srv/apt/Packages) Packages
RELEASE

rm -rf root/{offered,hub,bundled} root/var/lib/apt/lists/*_* root/var/cache/apt/*.bin root/etc/ssh/ssh_host_*
: >root/etc/machine-id
: >root/etc/resolv.conf
