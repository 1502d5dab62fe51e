# shellcheck shell=bash
# Prints the ledger.
state=/var/lib/installer
if [[ -e /etc/installer/cluster.json ]]; then section record; fi
section services
for entry in "$state"/services/*; do [[ ! -e $entry ]] || echo "${entry##*/}"; done
section files
for entry in "$state"/files/*; do [[ ! -s $entry ]] || show "$entry"; done
for name in packages folders undo; do
  section $name
  [[ ! -e $state/$name ]] || show "$state/$name"
done
section home; echo ~root
section kubeconfig; [[ ! -L ~root/.kube/config ]] || readlink ~root/.kube/config
