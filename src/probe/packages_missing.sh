# shellcheck shell=bash disable=SC2154
# Given: family and the array packages.
section missing
if [[ $family == debian ]]; then
    # shellcheck disable=SC2016
    installed=$(dpkg-query -W -f ' ${Package}=${db:Status-Status} ' "${packages[@]}" 2>/dev/null)
    for package in "${packages[@]}"; do [[ $installed == *" $package=installed "* ]] || echo "$package"; done
else
    for package in "${packages[@]}"; do
        rpm -q --quiet --whatprovides "$package" || rpm -q --quiet "$package" || echo "$package"
    done
fi
