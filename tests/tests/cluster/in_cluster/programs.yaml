# A patch for the example CronJob: the node's programs stand in for the user's image, and the
# emulated node gets more time.
spec:
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: sandaudit
              image: lab/empty
              imagePullPolicy: Never
              args: [--timeout=900]
              volumeMounts:
                - { name: usr, mountPath: /usr, readOnly: true }
                - { name: usr, mountPath: /lib, subPath: lib, readOnly: true }
                - { name: usr, mountPath: /lib64, subPath: lib64, readOnly: true }
          volumes:
            - { name: usr, hostPath: { path: /usr } }
