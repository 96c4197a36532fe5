# Audits deployment/worker on every node each night. The Job fails if any node has got worse.
#
# It needs role.yaml, an image of yours that holds `sandaudit` and `kubectl`, and a baseline. Make
# that with the same rights, since a report says more if its author may see more:
#
#   sandaudit audit k8s deployment/worker --all-nodes --output baseline.json \
#       -- --namespace sandbox --as system:serviceaccount:sandbox:sandaudit
#   kubectl --namespace sandbox create configmap sandaudit-baseline --from-file baseline.json
#
# If a NetworkPolicy closes the whole namespace, let this pod reach the API server.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: sandaudit-drift
  namespace: sandbox
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels: { app: sandaudit-drift }
        spec:
          serviceAccountName: sandaudit
          restartPolicy: Never
          terminationGracePeriodSeconds: 90
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: sandaudit
              image: registry.example/sandaudit
              command: [sandaudit, audit, k8s, deployment/worker, --all-nodes, --baseline=/baseline/baseline.json]
              env:
                - { name: HOME, value: /tmp }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              resources:
                limits: { cpu: "1", memory: 1Gi }
              volumeMounts:
                - { name: baseline, mountPath: /baseline, readOnly: true }
                - { name: tmp, mountPath: /tmp }
          volumes:
            - name: baseline
              configMap: { name: sandaudit-baseline }
            - name: tmp
              emptyDir: {}
