# It asks for a certificate, as a sandbox may share the laptop's network.
pki=/etc/kubernetes/pki/etcd
exec etcd --data-dir /run/etcd --logger zap --log-level warn \
    --heartbeat-interval 100 --election-timeout 500 \
    --listen-client-urls https://127.0.0.1:2379 --advertise-client-urls https://127.0.0.1:2379 \
    --client-cert-auth --trusted-ca-file $pki/ca.crt \
    --cert-file $pki/server.crt --key-file $pki/server.key \
    --listen-peer-urls unix://localhost:2380
