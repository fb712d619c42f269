# Stands for a mesh's injector. The real webhook runs inside the demo's process,
# and answers for as long as this Deployment has a ready pod.
apiVersion: v1
kind: Namespace
metadata:
  name: mesh
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: injector
  namespace: mesh
spec:
  selector:
    matchLabels: {app: injector}
  template:
    metadata:
      labels: {app: injector}
    spec:
      containers:
        - {name: injector, image: example.com/injector:1}
