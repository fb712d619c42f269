# The API server itself adds a log shipper to pods that ask for one, so there is
# no injector to be down. This needs Kubernetes 1.36, and the chart's rbac.inject
# or inject-rights.yaml.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: log-shipper
spec:
  # Any value asks, and names the instance to ship to.
  annotation:
    key: example.com/ship-logs
  requiredContainer:
    name: log-shipper
  inject:
    container:
      name: log-shipper
      image: example.com/log-shipper:1.0
      # A native sidecar, which starts before the application's init containers.
      restartPolicy: Always
      args: ["--to=$(INSTANCE).logging.svc", "--pod=$(POD)", /var/log/app]
      env:
        - name: INSTANCE
          valueFrom:
            fieldRef:
              fieldPath: metadata.annotations['example.com/ship-logs']
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
      volumeMounts:
        - {name: logs, mountPath: /var/log/app, readOnly: true}
    # A pod's own volume of this name is kept, so the shipper reads what the application writes there.
    volumes:
      - name: logs
        emptyDir: {}
  remediation:
    mode: Auto
    onOutdated: Heal
