# shellcheck shell=bash disable=SC2154
# Given: family and the arrays packages and proxy. Lists, caches and downloads all go to a directory that is then removed.
lacks_nft() { [[ " ${packages[*]} " == *" nftables "* ]]; }
fetch_with_apt() {
    local apt=(apt-get -q -y -o Debug::NoLocking=1 -o Dir::Cache="$scratch" -o Dir::Log="$scratch"
        -o Acquire::Retries=0 -o Acquire::http::Timeout=8 -o Acquire::Languages=none)
    local fetch=(install --download-only --no-install-recommends "${packages[@]}")
    mkdir -p "$scratch"/{archives,lists}/partial
    if ! compgen -G '/var/lib/apt/lists/*Packages*' >/dev/null || ! "${apt[@]}" "${fetch[@]}" >/dev/null 2>&1; then
        # The site's hooks would write outside the directory.
        printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$scratch/apt.conf"
        apt+=(-o Dir::State::lists="$scratch/lists" -c "$scratch/apt.conf")
        "${apt[@]}" update
        "${apt[@]}" "${fetch[@]}" || return
    fi
    lacks_nft || return 0
    section offered-nft
    local file
    for file in "$scratch"/archives/nftables_*_*.deb; do
        file=${file##*/nftables_}
        echo "${file%_*}"
    done
    return 0
}
fetch_with_dnf() {
    local dnf=(dnf -q -y --setopt={cachedir,logdir,persistdir}"=$scratch" --setopt=install_weak_deps=0
        --setopt=timeout=8 --setopt=retries=1)
    "${dnf[@]}" install --downloadonly "${packages[@]}" || return
    lacks_nft || return 0
    section offered-nft
    "${dnf[@]}" repoquery --latest-limit=1 --queryformat='%{version}\n' nftables 2>/dev/null || true
}
section fetch
(
    scratch=$(mktemp -d /var/tmp/installer-preflight.XXXXXX) || exit
    trap 'rm -rf "$scratch"' EXIT
    for setting in "${proxy[@]}"; do export "${setting?}"; done
    chmod 755 "$scratch"
    if [[ $family == debian ]]; then fetch_with_apt; else fetch_with_dnf; fi
) 2>&1 </dev/null && section fetched
