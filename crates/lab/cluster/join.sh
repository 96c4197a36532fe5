# Runs in the guest: makes it the cluster's node.
systemctl start testbed-swap
swapoff --all
echo 1 > /proc/sys/net/ipv4/ip_forward
echo 1 > /proc/sys/net/ipv6/conf/all/forwarding
iptables-restore /etc/kubernetes/firewall.v4
ip6tables-restore /etc/kubernetes/firewall.v6
systemd-run --quiet --unit kubelet kubelet \
    --config /etc/kubernetes/kubelet.yaml --kubeconfig /etc/kubernetes/kubelet.conf \
    --node-ip 198.51.100.130
ctr --namespace k8s.io images import /usr/local/share/images.tar
