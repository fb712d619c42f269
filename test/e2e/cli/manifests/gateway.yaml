# A gateway asks for injection, but its namespace turns injection off. So it keeps `image: auto`, and can never start.
apiVersion: v1
kind: Namespace
metadata:
  name: edge
  labels: {istio-injection: disabled}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: edge, name: gateway}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gateway, sidecar.istio.io/inject: 'true'}
  template:
    metadata:
      labels: {app: gateway, sidecar.istio.io/inject: 'true'}
      annotations: {inject.istio.io/templates: gateway}
    spec:
      containers:
      - {name: istio-proxy, image: auto}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: edge
  name: gateway-1
  labels: {app: gateway, sidecar.istio.io/inject: 'true'}
  annotations: {inject.istio.io/templates: gateway}
spec:
  containers:
  - {name: istio-proxy, image: auto}
