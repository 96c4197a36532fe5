apiVersion: v1
kind: Namespace
metadata:
  name: dyff
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
# The lab's network plugin ignores this. The node's firewall closes the gVisor pods' bridge.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: deny-all, namespace: dyff }
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: worker, namespace: dyff }
spec:
  replicas: 0
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      runtimeClassName: gvisor
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: lab/busybox
          imagePullPolicy: Never
          # As in Python's images. This one has no locale of its own.
          env:
            - { name: LANG, value: C.UTF-8 }
          # At its usual path this file is a way to fill the node's disk.
          terminationMessagePath: /root/termination-log
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            limits: { cpu: "1", memory: 256Mi }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { medium: Memory, sizeLimit: 16Mi }
