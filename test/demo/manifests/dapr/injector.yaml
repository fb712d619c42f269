# Stands for the pods of Dapr's injector. Its own code runs beside the demo,
# for as long as this Deployment has a ready pod.
apiVersion: v1
kind: Namespace
metadata:
  name: dapr-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dapr-sidecar-injector
  namespace: dapr-system
spec:
  selector:
    matchLabels: {app: dapr-sidecar-injector}
  template:
    metadata:
      labels: {app: dapr-sidecar-injector}
    spec:
      containers:
        - {name: injector, image: example.com/injector:1}
