apiVersion: v1
kind: ServiceAccount
metadata: {name: own}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {mesh.example.com/inject: "true", vault.hashicorp.com/agent-inject: "true"}
    spec:
      serviceAccountName: own
      containers: [{name: app, image: "example.com/app:2"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
      annotations: {mesh.example.com/inject: "true"}
    spec:
      containers: [{name: app, image: "example.com/app:2"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: typo
  labels: {app: typo}
  annotations: {mesh.example.com/inject: "true"}
spec:
  containers: [{name: app, image: "example.com/app:2"}]
---
# The opt-ins are on the Deployment, and not on its template.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  annotations: {mesh.example.com/inject: "true", dapr.io/enabled: "true"}
spec:
  selector: {matchLabels: {app: orders}}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers: [{name: app, image: "example.com/app:2"}]
---
# The opt-ins are labels, where annotations are read.
apiVersion: v1
kind: Pod
metadata:
  name: labelled
  labels: {mesh.example.com/inject: "true", dapr.io/enabled: "true"}
spec:
  containers: [{name: app, image: "example.com/app:2"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: refused}
spec:
  template:
    metadata:
      annotations: {mesh.example.com/inject: "true", mesh.example.com/refuse: it has no role}
    spec:
      restartPolicy: Never
      containers: [{name: app, image: "example.com/app:2"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: invoices, namespace: billing}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata:
          annotations: {tracer.example.com/inject: "true"}
        spec:
          restartPolicy: Never
          containers: [{name: app, image: "example.com/app:2"}]
---
apiVersion: v1
kind: Namespace
metadata: {name: fresh}
---
apiVersion: v1
kind: Pod
metadata:
  name: early
  namespace: fresh
  annotations: {mesh.example.com/inject: "true"}
spec:
  containers: [{name: app, image: "example.com/app:2"}]
