apiVersion: v1
items:
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      vault.hashicorp.com/agent-inject: "true"
    labels:
      pod-template-hash: 5d8f7c9b4
    name: web-5d8f7c9b4-bbbbb
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: web-5d8f7c9b4
      uid: 0b6e1c1e-0000-4000-8000-000000000001
  spec:
    containers:
    - image: example.com/web:2
      name: app
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      vault.hashicorp.com/agent-inject: "true"
      vault.hashicorp.com/agent-inject-status: injected
    labels:
      pod-template-hash: 6c7d9f5b8
    name: web-6c7d9f5b8-aaaaa
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: ReplicaSet
      name: web-6c7d9f5b8
      uid: 0b6e1c1e-0000-4000-8000-000000000002
  spec:
    containers:
    - image: example.com/web:1
      name: app
    - image: example.com/vault:1
      name: vault-agent
    initContainers:
    - image: example.com/vault:1
      name: vault-agent-init
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      dapr.io/enabled: "true"
    name: finished
    namespace: shop
  spec:
    containers:
    - image: example.com/once:1
      name: app
  status:
    phase: Succeeded
- apiVersion: v1
  kind: Pod
  metadata:
    name: db-0
    namespace: meshed
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: db
      uid: 0b6e1c1e-0000-4000-8000-000000000003
  spec:
    containers:
    - image: example.com/db:1
      name: db
  status:
    phase: Running
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      dapr.io/enabled: "true"
    name: orders
    namespace: shop
  spec:
    containers:
    - image: example.com/orders:1
      name: app
    - image: example.com/daprd:1
      name: daprd
  status:
    phase: Running
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      sidecar.jaegertracing.io/inject: "true"
    name: traced
    namespace: shop
  spec:
    template:
      spec:
        containers:
        - image: example.com/traced:1
          name: app
kind: List
metadata:
  resourceVersion: ""
