# Workloads of kinds that Kubernetes lacks. Each asks by example.com/inject, and some leave parts of the pod to their controller.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: checkout}
spec:
  selector:
    matchLabels: {app: checkout}
  strategy:
    canary:
      steps: [{setWeight: 20}, {pause: {}}]
  template:
    metadata:
      labels: {app: checkout}
      annotations: {example.com/inject: "true"}
    spec:
      containers:
      - {name: app, image: "example.com/app:1"}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: borrowing}
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: db}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  replicas: 0
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
      annotations: {example.com/inject: "true"}
    spec:
      containers:
      - {name: app, image: "example.com/app:1"}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: invoices}
spec:
  jobTargetRef:
    template:
      metadata:
        annotations: {example.com/inject: "true"}
      spec:
        restartPolicy: Never
        containers:
        - {name: app, image: "example.com/app:1"}
---
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: legacy}
spec:
  selector: {app: legacy}
  triggers:
  - type: ImageChange
    imageChangeParams:
      containerNames: [app]
      from: {kind: ImageStreamTag, name: "app:1"}
  template:
    metadata:
      labels: {app: legacy}
      annotations: {example.com/inject: "true"}
    spec:
      containers:
      - {name: app, image: " "}
---
apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata: {name: clones}
spec:
  selector:
    matchLabels: {app: clones}
  template:
    metadata:
      labels: {app: clones}
      annotations: {example.com/inject: "true"}
    spec:
      containers:
      - {name: app, image: "example.com/app:1"}
---
apiVersion: apps.kruise.io/v1beta1
kind: StatefulSet
metadata: {name: db}
spec:
  selector:
    matchLabels: {app: db}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce]}
  template:
    metadata:
      labels: {app: db}
      annotations: {example.com/inject: "true"}
    spec:
      containers:
      - name: app
        image: example.com/app:1
        volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: hello}
spec:
  template:
    metadata:
      annotations: {example.com/inject: "true"}
    spec:
      containerConcurrency: 10
      timeoutSeconds: 30
      containers:
      - image: example.com/app:1
        readinessProbe:
          httpGet: {path: /ready}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: model}
spec:
  leaderWorkerTemplate:
    leaderTemplate:
      metadata:
        annotations: {example.com/inject: "true"}
      spec:
        containers:
        - {name: leader, image: "example.com/app:1"}
    workerTemplate:
      metadata:
        labels: {role: worker}
        annotations: {example.com/inject: "true"}
      spec:
        containers:
        - {name: worker, image: "example.com/app:1"}
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports: [{port: 80}]
