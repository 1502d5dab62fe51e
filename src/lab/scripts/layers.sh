#!/bin/bash
# Writes the image layers busybox.tar and kube-apiserver.tar into the folder $2, and coredns.tar
# where there is a binary for it. $1 is the folder that base.sh built.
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

install -D -m 755 bin/kube-apiserver kube-apiserver/usr/local/bin/kube-apiserver
pack kube-apiserver

if [ -e bin/coredns ]; then
  install -D -m 755 bin/coredns coredns/coredns
  pack coredns
fi
