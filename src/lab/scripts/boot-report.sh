#!/bin/bash
# Why a machine has not finished booting.
exec 2>&1
ss -Htln
systemctl list-jobs --no-legend
for unit in $(systemctl list-units --state=failed,activating --plain --no-legend | cut -d' ' -f1); do
  journalctl --boot --quiet --lines 4 "_SYSTEMD_UNIT=$unit"
done
journalctl --boot --quiet --lines 4 --priority warning
