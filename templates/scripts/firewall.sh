# shellcheck shell=bash
# Opens the cluster's ports in the host's firewall manager, where one is active.

closed() {
  local port
  for port in "${PORTS[@]}"; do
    case $FIREWALL in
      firewalld) firewall-cmd -q --query-port="$port" || echo "$port" ;;
      ufw) [[ $(ufw status) == *$'\n'"$port "* ]] || echo "$port" ;;
    esac
  done
}

observe() {
  local port
  for port in $(closed); do echo "open $port in $FIREWALL"; done
}

apply() {
  local port
  for port in $(closed); do
    case $FIREWALL in
      firewalld) firewall-cmd -q --permanent --add-port="$port" && firewall-cmd -q --add-port="$port" ;;
      ufw) ufw allow "$port" ;;
    esac
  done
}
