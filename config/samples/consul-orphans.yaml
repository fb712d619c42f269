# Lists Consul's catalog entries whose pod is gone, every ten minutes. The Job
# fails while there is one. docs/consul.md says what the token needs.
#
# Set the image, Consul's address and --node-meta. Then create the Secret:
#   kubectl -n sidecarguard-system create secret generic consul-orphans --from-file=token --from-file=ca.crt
# With ACLs off, take out CONSUL_HTTP_TOKEN_FILE. Without TLS, take out CONSUL_CACERT and the Secret's volume too.
# Once the Jobs' logs list only what you expect, add --remove.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: consul-orphans
  namespace: sidecarguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-consul-orphans
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard-consul-orphans
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard-consul-orphans}
subjects:
  - {kind: ServiceAccount, name: consul-orphans, namespace: sidecarguard-system}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: consul-orphans
  namespace: sidecarguard-system
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 540
      template:
        metadata:
          annotations:
            consul.hashicorp.com/connect-inject: "false"
        spec:
          serviceAccountName: consul-orphans
          restartPolicy: Never
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: orphans
              image: sidecarguard:0.1.0
              args:
                - orphans
                - consul
                - --node-meta=cluster=east
              env:
                - {name: CONSUL_HTTP_ADDR, value: "https://consul-server.consul.svc:8501"}
                - {name: CONSUL_HTTP_TOKEN_FILE, value: /consul/token}
                - {name: CONSUL_CACERT, value: /consul/ca.crt}
              volumeMounts:
                - {name: consul, mountPath: /consul, readOnly: true}
              terminationMessagePolicy: FallbackToLogsOnError
              resources:
                requests: {cpu: 50m, memory: 128Mi}
                limits: {memory: 1Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
          volumes:
            - name: consul
              secret: {secretName: consul-orphans}
