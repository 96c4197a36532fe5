# Runs on the laptop: returns once the node takes pods.
kubectl apply --filename runtime-class.yaml
kubectl create clusterrolebinding kubelet-api --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client
kubectl wait node/guest --timeout 10m --for create
kubectl wait node/guest --timeout 10m --for condition=Ready
# The controller would do this a moment later.
kubectl patch node/guest --patch '{"spec": {"taints": null}}'
