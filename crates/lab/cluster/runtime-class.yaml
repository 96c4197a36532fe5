apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: gvisor }
handler: gvisor
