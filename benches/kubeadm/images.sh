#!/bin/bash
# images.sh STOCK VERSION HOST: adds kubeadm's images to STOCK, each a binary and the libraries that it has on HOST.
set -euo pipefail
cd "$1"
version=$2 host=$3

# image NAME TAG PROGRAM...: writes NAME.tar, as `docker save` would.
image() {
  local name=$1 tag=$2 program file digest
  mkdir -p "$name.root"/{usr/local/bin,etc,tmp} "$name.image"
  for program in "${@:3}"; do
    install -m 755 "$program" "$name.root/usr/local/bin/"
    for file in /lib64/ld-linux-x86-64.so.2 $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*' || true); do
      install -D -m 755 "$file" "$name.root$file"
    done
  done
  tar -cf "$name.image/layer.tar" -C "$name.root" .
  read -r digest _ < <(sha256sum "$name.image/layer.tar")
  printf '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=/usr/local/bin"]},%s}' \
    "\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[\"sha256:$digest\"]}" >"$name.image/config.json"
  printf '[{"Config":"config.json","RepoTags":["registry.k8s.io/%s:%s"],"Layers":["layer.tar"]}]' "$name" "$tag" \
    >"$name.image/manifest.json"
  tar -cf "$name.tar" -C "$name.image" manifest.json config.json layer.tar
}

build() {
  apt-get install -qq --no-install-recommends nftables >/dev/null
  chmod +x ./*
  for name in kube-apiserver kube-controller-manager kube-scheduler; do image "$name" "v$1" "./$name"; done
  image kube-proxy "v$1" ./kube-proxy /usr/sbin/nft
  image etcd 3.5.16-0 ./etcd
}

names=(kube-apiserver kube-controller-manager kube-scheduler kube-proxy etcd)
tar -ch "${names[@]}" | ssh "$host" tar -x
ssh "$host" bash -es <<<"$(declare -f image build); build $version >&2 </dev/null; tar -c ${names[*]/%/.tar}" | tar -x
