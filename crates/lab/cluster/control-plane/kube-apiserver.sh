# This etcd is too old to report a watch's progress, which WatchList needs.
pki=/etc/kubernetes/pki
exec kube-apiserver --advertise-address 192.0.2.2 --service-cluster-ip-range 203.0.113.128/25 \
    --feature-gates WatchList=false --enable-priority-and-fairness=false --profiling=false \
    --max-requests-inflight 2000 --max-mutating-requests-inflight 1000 \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --allow-privileged \
    --client-ca-file $pki/ca.crt \
    --tls-cert-file $pki/apiserver.crt --tls-private-key-file $pki/apiserver.key \
    --etcd-servers https://127.0.0.1:2379 --etcd-cafile $pki/etcd/ca.crt \
    --etcd-certfile $pki/apiserver-etcd-client.crt --etcd-keyfile $pki/apiserver-etcd-client.key \
    --kubelet-preferred-address-types InternalIP \
    --kubelet-client-certificate $pki/apiserver-kubelet-client.crt \
    --kubelet-client-key $pki/apiserver-kubelet-client.key \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file $pki/sa.pub --service-account-signing-key-file $pki/sa.key
