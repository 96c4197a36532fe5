# The rights for auditing new pods in the namespace `sandbox`, given to a service account.
# Whoever may create pods in a namespace can read its Secrets, so grant this as you would that.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sandaudit
  namespace: sandbox
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sandaudit
  namespace: sandbox
rules:
  # Every audit of a new pod needs these four.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  # The Job that clears up after an audit that was killed.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  # To name a workload as deployment/NAME. Add the kinds that you use.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get]
  # The outside view. Without one of these, the report lacks that part.
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # A running pod takes `get` on pods and `create` on pods/exec in place of the first five.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sandaudit
  namespace: sandbox
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: sandaudit }
subjects:
  - { kind: ServiceAccount, name: sandaudit, namespace: sandbox }
---
# For --all-nodes, and for the versions of the kernel, the kubelet and the runtime.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sandaudit-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sandaudit-nodes
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sandaudit-nodes }
subjects:
  - { kind: ServiceAccount, name: sandaudit, namespace: sandbox }
