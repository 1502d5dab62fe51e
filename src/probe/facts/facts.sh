# shellcheck shell=bash disable=SC2154
# Given: record, etcd_record, state, wal, pki, resolve (a name, or nothing), mounts_nfs,
# and the arrays resolv_confs, directories, traces and features.
shopt -s nullglob

section os; show /etc/os-release || show /usr/lib/os-release
section uname; uname -nrm
section boot; show /proc/sys/kernel/random/boot_id
section ssh; echo "${SSH_CONNECTION-}"
section status; show /proc/self/status
section memory; show /proc/meminfo
section swaps; show /proc/swaps
section fstab
[[ -r /etc/fstab ]] && while read -r device _ type options _ || [[ $device ]]; do
    [[ $device != \#* && $type == swap && ,$options, != *,noauto,* ]] && echo "$device"
done </etc/fstab
if [[ -e /sys/fs/cgroup/cgroup.controllers ]]; then
    section cgroup2; show /sys/fs/cgroup/cgroup.controllers
else
    section cgroup1; show /proc/cgroups
fi
section ufw; show /etc/ufw/ufw.conf
[[ -e /sys/fs/selinux/enforce ]] && section selinux
[[ -e /etc/fapolicyd/fapolicyd.rules ]] && { section single-file-fapolicyd; show /etc/fapolicyd/fapolicyd.conf; }
[[ -e $record ]] && { section record; show "$record"; }
[[ -e $etcd_record ]] && { section etcd-record; show "$etcd_record"; }
section machine; show /etc/machine-id; show /sys/class/dmi/id/product_uuid
section state
for path in "$state"/services/* "$state"/{restored,stopped}-* "$state"/etcd-served; do [[ -e $path ]] && echo "${path#"$state"/}"; done
for path in "$wal"/*.wal; do section etcd-data; break; done
for name in admin scheduler kubelet kube-proxy; do
    [[ -r /etc/kubernetes/$name.conf ]] && while read -r key value; do
        [[ $key == '"server":' && $value =~ //([^\"]+) ]] && { section "server $name"; echo "${BASH_REMATCH[1]}"; }
    done <"/etc/kubernetes/$name.conf"
done
for file in "${resolv_confs[@]}"; do [[ -r $file ]] && { section "resolv $file"; show "$file"; }; done
for file in "$pki"/*.crt "$pki"/etcd/*.crt; do section "certificate ${file#"$pki"/}"; show "$file"; done

section traces
for pattern in "${traces[@]}"; do
    # shellcheck disable=SC2086
    for path in $pattern; do [[ -e $path ]] && echo "$path"; done
done

if [[ -d /run/systemd/system ]]; then
    section units
    systemctl list-units --plain --no-legend --full --type=service --state=active,activating,reloading
    section 'environment systemd'; systemctl show-environment
fi
section 'environment /etc/environment'; show /etc/environment

section ip; ip -o -force -batch - <<<$'link show\naddress show'
section routes; ip -4 -o route show
section routing-rules; ip -4 rule show
sockets=$(ss -Htulnp) && { section sockets; echo "$sockets"; }
while [[ $sockets =~ pid=([0-9]+)(.*) ]]; do
    sockets=${BASH_REMATCH[2]}
    section "process ${BASH_REMATCH[1]}"; show "/proc/${BASH_REMATCH[1]}/cgroup"
done
[[ $resolve && ! -e $record ]] && { section resolved; timeout 3 getent ahostsv4 -- "$resolve"; }

existing=()
for directory in "${directories[@]}"; do
    while [[ $directory && ! -d $directory ]]; do directory=${directory%/*}; done
    existing+=("${directory:-/}")
done
section disks; timeout 5 df -B1 --output=size,avail,itotal,iavail,target "${existing[@]}"
section noexec; findmnt -ln -O +noexec -o TARGET

# A feature is there when it is loaded, built in, or a module. A kernel without a list of modules has only its symbols.
section features
read -r release </proc/sys/kernel/osrelease
modules=/lib/modules/$release
for feature in "${features[@]}"; do
    read -r name sign symbol <<<"$feature"
    if [[ -e /sys/module/$name || -e $sign ]]; then
        continue
    elif [[ -e $modules/modules.dep ]]; then
        grep -qsE "/$name\.ko" "$modules/modules.builtin" "$modules/modules.dep" || echo "$name"
    elif [[ ! -e $record ]]; then
        grep -qsF " $symbol" /proc/kallsyms || echo "$name"
    fi
done
if $mounts_nfs && [[ $(</proc/filesystems) != *$'\tnfs4'* ]]; then
    grep -qs '/nfs\.ko' "$modules/modules.dep" || section no-nfs
fi
((${#features[@]})) && { section nft; nft --version; }
for driver in /sys/class/net/*/device/driver; do
    [[ $driver -ef /sys/bus/pci/drivers/vmxnet3 ]] && { section vmxnet3; break; }
done

for file in /{etc,run,usr/local/lib,usr/lib}/sysctl.d/*.conf; do
    [[ ${file##*/} > zz-installer.conf ]] && { section "sysctl $file"; show "$file"; }
done
if [[ -r /etc/ufw/ufw.conf && $'\n'$(</etc/ufw/ufw.conf) == *$'\nENABLED=yes'* ]]; then
    section 'sysctl /etc/ufw/sysctl.conf'; show /etc/ufw/sysctl.conf
fi
