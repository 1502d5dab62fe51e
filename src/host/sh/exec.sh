# shellcheck shell=bash
# Given: the array words. Through a pipe, so that nothing which the command leaves running writes into a later reply.
section stdout
(cd ~root && exec env -- "${words[@]}") </dev/null | cat
status=${PIPESTATUS[0]}
section status
echo "$status"
