# shellcheck shell=bash disable=SC2154
# Given: pki.
ask_etcd() {
    timeout 4 etcdctl --endpoints=https://127.0.0.1:2379 --cacert="$pki/etcd/ca.crt" --dial-timeout=1s \
        --cert="$pki/etcd/healthcheck-client.crt" --key="$pki/etcd/healthcheck-client.key" --command-timeout=1500ms \
        --write-out=json "$@" 2>&1
}
exec {members}< <(ask_etcd member list)
section etcd-status; ask_etcd endpoint status
section etcd-members; cat <&"$members"
