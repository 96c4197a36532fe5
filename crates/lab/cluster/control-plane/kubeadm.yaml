# kubeadm only makes the keys and the kubeconfig files.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: { advertiseAddress: 192.0.2.2 }
nodeRegistration: { name: guest, criSocket: "unix:///run/containerd/containerd.sock" }
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: lab
kubernetesVersion: v1.34.3
encryptionAlgorithm: ECDSA-P256
networking: { serviceSubnet: 203.0.113.128/25 }
