apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      automountServiceAccountToken: false
      containers:
        - name: app
          env:
            - name: TOKEN
              $patch: delete
            - name: HOME
              value: /tmp
              valueFrom: null
            - name: FROM_A_SECRET
              value: ""
          ports:
            - containerPort: 53
              protocol: TCP
            - containerPort: 53
              protocol: UDP
            - $patch: replace
          resources:
            limits:
              memory: 1536Mi
          securityContext:
            allowPrivilegeEscalation: false
            appArmorProfile: null
            capabilities:
              add: null
              drop:
                - ALL
            privileged: false
            readOnlyRootFilesystem: true
            runAsGroup: 65534
            runAsNonRoot: true
            runAsUser: 65534
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - mountPath: /var/run/docker.sock
              $patch: delete
            - mountPath: /logs
              $patch: delete
            - mountPath: /data/
              mountPropagation: HostToContainer
              readOnly: true
            - name: scratch-tmp-2
              mountPath: /tmp
            - name: work
              mountPath: /work/.git
              readOnly: true
              subPath: job/.git
            - name: cover-root-ssh
              mountPath: /root/.ssh
              readOnly: true
          workingDir: /work
      hostNetwork: false
      hostPID: false
      runtimeClassName: gvisor
      volumes:
        - name: socket
          $patch: delete
        - name: scratch-tmp
          emptyDir:
            medium: Memory
            sizeLimit: 256Mi
        - name: scratch-tmp-2
          emptyDir:
            medium: Memory
            sizeLimit: 256Mi
        - name: cover-root-ssh
          emptyDir:
            medium: Memory
            sizeLimit: 4Ki
