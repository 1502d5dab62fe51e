# shellcheck shell=bash disable=SC2154
# Given: the array lookups, in which each name is followed by 0.0.0.N, so that its answers end with that line.
section getent
answers=$(timeout 0.7 getent ahosts -- "${lookups[@]}")
if (($? == 124)); then
    # A slow name server makes each name wait, so let them wait together.
    for ((index = 0; index < ${#lookups[@]}; index += 2)); do
        { one=$(RES_OPTIONS=timeout:1 timeout 3 getent ahosts -- "${lookups[@]:index:2}") && echo "$one"; } &
        lookers+=($!)
    done
    wait "${lookers[@]}"
else
    echo "$answers"
fi
