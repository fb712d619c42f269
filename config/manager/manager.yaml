apiVersion: v1
kind: Namespace
metadata:
  name: sidecarguard-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sidecarguard
  namespace: sidecarguard-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sidecarguard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sidecarguard}
    spec:
      serviceAccountName: sidecarguard
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: sidecarguard:dev
          args: [controller, --namespace=sidecarguard-system]
          livenessProbe:
            httpGet: {path: /healthz, port: 8081}
          readinessProbe:
            httpGet: {path: /readyz, port: 8081}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
