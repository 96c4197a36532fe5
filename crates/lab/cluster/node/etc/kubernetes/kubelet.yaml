apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: { clientCAFile: /etc/kubernetes/ca.crt }
cgroupDriver: cgroupfs
clusterDNS: [198.51.100.53]
clusterDomain: cluster.local
podPidsLimit: 256
# No image could be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 50Mi }
# The rest spares the emulated processors.
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
nodeStatusUpdateFrequency: 30s
nodeLeaseDurationSeconds: 600
runtimeRequestTimeout: 10m
