apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
  namespace: shop
spec:
  replicas: 5
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations: {dapr.io/enabled: "true", dapr.io/app-id: checkout}
    spec:
      containers:
        - {name: checkout, image: example.com/checkout:1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: checkout
  namespace: shop
spec:
  minAvailable: 4
  selector:
    matchLabels: {app: checkout}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
      annotations: {dapr.io/enabled: "true", dapr.io/app-id: search}
    spec:
      containers:
        - {name: search, image: example.com/search:1}
