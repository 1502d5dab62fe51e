# shellcheck shell=bash
# Functions for the scripts of `op.script`, the site's own included.

# Ends `apply` for now. The step shows what it waits for, and runs `apply` again shortly.
busy() {
  printf '\036%sbusy\n%s\n' "$REPLY_MARK" "$*" >&7
  exit 0
}

# Whether file $1 has exactly the text $2.
holds() { [[ -f $1 && $(<"$1") == "$2" ]]; }

has_role() { [[ " ${ROLES[*]} " == *" $1 "* ]]; }

is_node() { has_role master || has_role infra || has_role node; }

# Prints those of its arguments that are not installed.
missing_packages() {
  local package states=
  if [[ $OS_FAMILY == debian ]] && (($#)); then
    # shellcheck disable=SC2016
    states=$(dpkg-query -W -f ' ${Package}=${db:Status-Status} ${Package}:${Architecture}=${db:Status-Status} ' "$@" 2>/dev/null) || true
  fi
  for package; do
    if [[ $OS_FAMILY == debian ]]; then
      [[ $states == *" $package=installed "* ]] || echo "$package"
    else
      # A name with a version is not among what a package provides.
      rpm -q --whatprovides "$package" >/dev/null || rpm -q --quiet "$package" >/dev/null || echo "$package"
    fi
  done
}

# Installs those of its arguments that are missing, through the inventory's proxy.
install_packages() {
  local packages package said setting
  mapfile -t packages < <(missing_packages "$@")
  ((${#packages[@]})) || return 0
  for package in "${packages[@]}"; do remember packages "$package"; done
  for setting in "${PROXY[@]}"; do export "${setting?}"; done
  if [[ $OS_FAMILY == debian ]]; then
    apt_install "${packages[@]}" && remember_dependencies && return
  else
    package_tool dnf install -q -y --setopt=exit_on_lock=True --setopt=install_weak_deps=False "${packages[@]}" && return
  fi
  printf '%s\n' "$said" "${packages[*]} could not be installed from this host's package repositories" >&2
  exit 1
}

# dpkg names each package that is new to the host.
remember_dependencies() {
  local line new='^Selecting previously unselected package (.+)\.'
  while read -r line; do
    [[ ! $line =~ $new ]] || echo "${BASH_REMATCH[1]}"
  done <<<"$said" >>"$STATE_DIR/packages"
}

apt_install() {
  local update_said=
  local install=(apt-get install -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=0
    -o Dpkg::Options::=--force-confold "$@")
  # Ubuntu would otherwise restart services that have nothing to do with us.
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  package_tool "${install[@]}" && return
  if [[ $said == *"dpkg was interrupted"* ]]; then
    package_tool dpkg --force-confold --configure -a || return
    package_tool "${install[@]}" && return
  fi
  # One broken repository fails the update, and need not matter.
  package_tool apt-get update -qq || true
  update_said=$said
  package_tool "${install[@]}" && return
  said=${update_said:+$update_said$'\n'}$said
  return 1
}

# Runs a package tool and keeps its words in $said. If another process has its lock, the step waits.
package_tool() {
  local holder='(held by process|locked by another process with pid|already locked by) ([0-9]+)'
  said=$(LC_ALL=C "$@" 2>&1 </dev/null 7>&-) && return
  if [[ $said =~ $holder ]]; then busy "the package lock, held by $(describe_process "${BASH_REMATCH[2]}")"; fi
  if [[ $said == *"Could not get lock"* ]]; then busy "the package lock"; fi
  return 1
}

# A process's name, id and service. Its arguments could hold a secret.
describe_process() {
  local name groups service='/([^/]+\.service)'
  read -r name 2>/dev/null <"/proc/$1/comm" || name="a process that has ended"
  read -rd '' groups 2>/dev/null <"/proc/$1/cgroup" || true
  if [[ ${groups:-} =~ $service ]]; then echo "$name (pid $1, ${BASH_REMATCH[1]})"; else echo "$name (pid $1)"; fi
}
