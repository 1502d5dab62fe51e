# shellcheck shell=bash
# Resolves and dials as one pod does: in its sandbox's network and with its resolv.conf. The sandbox
# outlives the pod's crashing containers, and the tools are the host's, so the pod's image needs none.
# Arguments: namespace, pod, a made-up label, the name of the API's Service, etcd's port, then NAME=ADDRESS of each member.
namespace=$1 pod=$2 label=$3 service=$4 port=$5
shift 5

pid=
for task in /run/containerd/io.containerd.runtime.v2.task/k8s.io/*/; do
  [[ -f ${task}config.json && -f ${task}init.pid ]] || continue
  config=$(<"${task}config.json")
  [[ $config == *'.container-type":"sandbox"'* && $config == *".sandbox-name\":\"$pod\""* &&
    $config == *".sandbox-namespace\":\"$namespace\""* ]] && pid=$(<"${task}init.pid")
done
resolv_conf=/proc/$pid/root/etc/resolv.conf
if [[ -z $pid || ! -f $resolv_conf ]]; then
  echo "the pod has no running sandbox" >&2
  exit 1
fi
settings=$(<"$resolv_conf")
section resolv.conf
echo "$settings"

# The mounts exist only in the command's own namespace.
# shellcheck disable=SC2016
resolve=(nsenter --target "$pid" --net unshare --mount bash -c '
  mount -t tmpfs none /tmp && echo "$1" >/tmp/resolv.conf && mount --bind /tmp/resolv.conf /etc/resolv.conf &&
    RES_OPTIONS="timeout:1 attempts:2" exec getent -s dns ahostsv4 -- "$2"' resolve "$settings")
# shellcheck disable=SC2016
dial=(bash -c ': <>"/dev/tcp/$1/$2"' dial)

start service 4 "${resolve[@]}" "$service."
while read -r -a words; do
  [[ ${words[0]:-} == search ]] || continue
  for domain in "${words[@]:1}"; do
    start "wildcard/$domain" 4 "${resolve[@]}" "$label.${domain%.}."
  done
done <<<"$settings"
for member in "$@"; do
  start "resolve/${member%=*}" 4 "${resolve[@]}" "${member%=*}"
  start "from-pod/${member%=*}" 3 nsenter --target "$pid" --net "${dial[@]}" "${member#*=}" "$port"
  start "from-node/${member%=*}" 3 "${dial[@]}" "${member#*=}" "$port"
done
finish
