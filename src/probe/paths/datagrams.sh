# shellcheck shell=bash
# Given: name, port and the array peers.
for _ in 1 2 3; do
  for peer in "${peers[@]}"; do echo "$name" >"/dev/udp/$peer/$port"; done
done
