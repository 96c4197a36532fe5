exec kube-scheduler --kubeconfig /etc/kubernetes/scheduler.conf \
    --leader-elect=false --secure-port 0 --kube-api-qps 500 --kube-api-burst 1000
