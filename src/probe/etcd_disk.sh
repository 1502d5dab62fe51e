# shellcheck shell=bash disable=SC2154,SC2094
# Given: data, etcd's directory. The file is unlinked before it is written, and its directory keeps its time.
section etcd-disk
while [[ $data && ! -d $data ]]; do data=${data%/*}; done
modified=$(stat -L -c %y "$data/")
{
    rm "$data/.installer-preflight-$$"
    touch -m -d "$modified" "$data/"
    # Not every dd prints its statistics when it is interrupted, so the shell times it and the file's size counts.
    TIMEFORMAT='seconds=%R'
    time timeout 1.5 dd if=/dev/zero of=/proc/self/fd/3 bs=2300 count=200 oflag=dsync status=none
    echo "writes=$(($(stat -L -c %s /proc/self/fd/3) / 2300))"
} 3>"$data/.installer-preflight-$$" 2>&1
