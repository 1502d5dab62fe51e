# shellcheck shell=bash
# Succeeds if more than three tasks a processor are ready to run. The load average lags, and counts hung disks too.
limit=$(($(nproc) * 3))
for _ in 1 2 3; do
  read -r _ _ _ tasks _ </proc/loadavg
  ((${tasks%/*} <= limit)) || exit 0
  sleep 0.1
done
exit 1
