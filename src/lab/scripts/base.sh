#!/bin/bash
# Builds what every lab shares, from the Debian suite $2, into the empty directory $1:
#   root/      a bare host
#   hub/       a layer over it, with the hub's programs and the hosts' package repository
#   unpacked/  the packages that go into the bundle
set -euo pipefail
cd "$1"
suite=$2

offered=("nftables iptables" haproxy keepalived firewalld ufw fish zsh tcsh busybox
  "nfs-ganesha nfs-ganesha-vfs" nfs-common libnfs-utils age rclone curl)
hub=(dnsmasq-base haproxy docker-registry busybox)
bundled=(runc containernetworking-plugins busybox)
# Debian 13 has containerd 1.7, and an etcd that is too old to be upgraded.
from_unstable=(etcd-server etcd-client containerd)

keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# bootstrap KEYRING
bootstrap() {
  mmdebstrap --mode=root --variant=minbase --keyring="$1" --skip=cleanup/apt/lists \
    --include=systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2 \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    "$suite" root
}
# A keyring as old as Ubuntu 22.04's cannot verify Debian 13. TLS then vouches for a current one.
if ! bootstrap "$keyring"; then
  rm -rf root
  mmdebstrap --mode=root --variant=extract --include=debian-archive-keyring trixie keys \
    "deb [trusted=yes] https://deb.debian.org/debian trixie main"
  # apt reads it as another user.
  newer=$(mktemp --suffix=.gpg)
  trap 'rm -f "$newer"' EXIT
  install -m 644 "keys$keyring" "$newer"
  rm -r keys
  bootstrap "$newer"
  sed -i 's/\[signed-by=[^]]*\] //' root/etc/apt/sources.list
fi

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
apt=(chroot root env -C /bundled apt-get -qq -o APT::Sandbox::User=root)
"${apt[@]}" download "${bundled[@]}"
if [[ $suite == trixie ]]; then
  # Its index is valid for a week, and a mirror may be older.
  echo "deb [signed-by=$keyring check-valid-until=no] http://deb.debian.org/debian sid main" >root/bundled/sid.list
  apt+=(-o Dir::Etc::SourceList=/bundled/sid.list -o Dir::Etc::SourceParts=/nonexistent -o Acquire::Languages=none)
  "${apt[@]}" update --error-on=any
  "${apt[@]}" download "${from_unstable[@]}"
fi

# Debian 12's packages have files in /bin, /sbin and /lib, which are links on the disk.
unpack() {
  for package in root/"$1"/*.deb; do
    chroot root dpkg-deb --fsys-tarfile "${package#root}" |
      tar -xC "$2" --exclude=./{etc,run,var} --transform='s,^\./(s?bin|lib)(/|$),./usr/\1\2,xS'
  done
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
