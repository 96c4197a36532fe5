# Makes this cluster's keys, and gives root the administrator's kubeconfig.
kubeadm init phase certs all --config kubeadm.yaml
kubeadm init phase kubeconfig all --config kubeadm.yaml
# The lab's commands have admin's home, and a login has root's own.
for home in /home/admin /root; do
    install -D -m 600 /etc/kubernetes/super-admin.conf $home/.kube/config
done
