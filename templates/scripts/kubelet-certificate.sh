# shellcheck shell=bash
# The kubelet prefers a certificate that it has rotated itself, even an expired one, to a newer one of ours.

ROTATED=/var/lib/kubelet/pki/kubelet-client-current.pem

observe() {
  [[ ! -e $ROTATED || ! /etc/kubernetes/pki/kubelet-client.crt -nt $ROTATED ]] || echo "update the kubelet's rotated certificate"
}

apply() {
  rm -f $ROTATED
}
