# shellcheck shell=bash
# Given: source, as SERVER:PATH. The mount is in a namespace of its own, so it ends with the command.
# shellcheck disable=SC2016
timeout --verbose --kill-after=1 20 unshare --mount sh -c \
  'mount -t nfs -o ro,soft,nolock,retry=0,timeo=50,retrans=1 -- "$1" /mnt && stat -f /mnt' mount "$source"
