# shellcheck shell=bash
# Given: the array units. Prints each running unit, and the first line of what its running program says of its version.
while IFS='=' read -r key value; do
  case $key in
    MainPID) pid=$value ;;
    Id) unit=${value%.service} ;;
  esac
  [[ -z $key && $pid != 0 ]] || continue
  [[ $unit == haproxy ]] && option=-v || option=--version
  read -r said < <(timeout 3 "/proc/$pid/exe" "$option" 2>&1 </dev/null)
  echo "$unit $said"
done < <(systemctl show -p Id -p MainPID -- "${units[@]/%/.service}"; echo)
