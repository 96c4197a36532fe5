# An emulated node may be silent for long, and a simulated one always is. Neither is ever lost.
exec kube-controller-manager --kubeconfig /etc/kubernetes/super-admin.conf \
    --leader-elect=false --secure-port 0 --kube-api-qps 500 --kube-api-burst 1000 \
    --feature-gates WatchListClient=false \
    --controllers garbagecollector,podgc,namespace,resourcequota,ttl-after-finished \
    --controllers job,cronjob,deployment,replicaset,endpointslice,nodelifecycle \
    --controllers serviceaccount,serviceaccount-token,root-ca-cert-publisher,clusterrole-aggregation \
    --node-monitor-period 1m --node-monitor-grace-period 1000h --node-startup-grace-period 1000h \
    --root-ca-file /etc/kubernetes/pki/ca.crt \
    --service-account-private-key-file /etc/kubernetes/pki/sa.key
