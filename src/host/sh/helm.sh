# shellcheck shell=bash
# Makes a private directory in memory for Helm to run in.
# Given: the arrays names, texts and environment, and the chart's archive on standard input.
work=$(mktemp -d /run/installer/helm.XXXXXX)
trap 'rm -rf -- "$work"' EXIT
cd "$work" || exit
cat >chart.tgz
guard
for index in "${!names[@]}"; do printf %s "${texts[index]}" >"${names[index]}"; done
export "${environment[@]?}" HELM_CACHE_HOME="$work/cache"
