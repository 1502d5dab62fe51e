#!/bin/bash
# Writes image layers into the folder $2: busybox.tar, and one for each program that is in its bin/.
# $1 is the folder that base.sh built.
set -euo pipefail
base=$1
cd "$2"

pack() {
  tar --sort=name --mtime=@0 --numeric-owner --owner=0 --group=0 -cf "$1.tar" -C "$1" .
  rm -r "$1"
}

mkdir -p busybox/{bin,etc,root,tmp,usr/bin,var/run}
chmod 1777 busybox/tmp
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/false >busybox/etc/passwd
printf '%s\n' root:x:0: nobody:x:65534: >busybox/etc/group
echo 'hosts: files dns' >busybox/etc/nsswitch.conf
install -m 755 "$base/unpacked/usr/bin/busybox" busybox/bin/

# glibc: the loader, and what busybox and the Kubernetes binaries link to.
for library in $(chroot "$base/root" /bin/sh -c 'ls -d /lib*/ld-linux* /lib/*/libc.so.6 /lib/*/libresolv.so.2 /lib/*/libpthread.so.0 2>/dev/null'); do
  mkdir -p "busybox${library%/*}"
  chroot "$base/root" cat "$library" >"busybox$library"
  chmod 755 "busybox$library"
done
for applet in $(chroot busybox /bin/busybox --list); do
  [ -e "busybox/bin/$applet" ] || ln -s busybox "busybox/bin/$applet"
done
ln -s /bin/busybox busybox/usr/bin/env

cat >busybox/pause <<'PAUSE'
#!/bin/sh
trap 'exit 0' TERM INT
while :; do sleep 2147483647 & wait; done
PAUSE
chmod 755 busybox/pause
pack busybox

# layer NAME BINARY PLACE
layer() {
  [ -e "$2" ] || return 0
  install -D -m 755 "$2" "$1$3"
  # Only a saving: the machine may have no strip, and it refuses some Go binaries and leaves them as they are.
  strip "$1$3" 2>/dev/null || true
  pack "$1"
}
layer kube-apiserver bin/kube-apiserver /usr/local/bin/kube-apiserver
layer coredns bin/coredns /coredns
layer router bin/traefik /usr/local/bin/traefik
[ -e bin/registry ] || ln -s "$base/hub/usr/bin/docker-registry" bin/registry
layer registry bin/registry /bin/registry
