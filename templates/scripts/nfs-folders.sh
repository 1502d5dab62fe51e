# shellcheck shell=bash
# The exported folders. One that exists is left as it is, and none is ever removed.

observe() {
  local folder
  for folder in "${EXPORTS[@]}"; do [[ -d $folder ]] || echo "create the folder $folder"; done
}

apply() {
  local folder
  for folder in "${EXPORTS[@]}"; do
    # Pods run as any user, and root arrives as nobody.
    [[ -d $folder ]] || install -d -m 777 -o 65534 -g 65534 -- "$folder"
  done
}
