# shellcheck shell=bash disable=SC2154,SC2094
# Given: data, etcd's directory. The file is unlinked before it is written, and its directory keeps its time.
section etcd-disk
while [[ $data && ! -d $data ]]; do data=${data%/*}; done
modified=$(stat -L -c %y "$data/")
{
    rm "$data/.installer-preflight-$$"
    touch -m -d "$modified" "$data/"
    timeout -s INT 1.5 dd if=/dev/zero of=/proc/self/fd/3 bs=2300 count=200 oflag=dsync
} 3>"$data/.installer-preflight-$$" 2>&1
