# The least that the `restricted` standard admits. The image holds no file at all.
apiVersion: v1
kind: Namespace
metadata:
  name: restricted
  labels: { pod-security.kubernetes.io/enforce: restricted }
---
apiVersion: batch/v1
kind: Job
metadata: { name: worker, namespace: restricted }
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: lab/empty
          imagePullPolicy: Never
          command: [/worker]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
