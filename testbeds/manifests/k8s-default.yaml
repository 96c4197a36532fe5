apiVersion: v1
kind: Pod
metadata: { name: worker, namespace: default }
spec:
  containers:
    - { name: worker, image: lab/busybox, imagePullPolicy: Never }
