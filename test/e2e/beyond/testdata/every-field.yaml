# Each field of a container that Kubernetes takes by default, with text that would be CEL if it were not quoted.
container:
  name: sidecar
  image: example.com/sidecar:1
  imagePullPolicy: Always
  restartPolicy: Always
  command: [/bin/sh, -c]
  args: ["echo \"a\" + object.metadata.name", "back\\slash \\n", "two\nlines\ttab\x1b", "'''", "päth/路径/🙂", "", "true", "007", "$(POD)"]
  workingDir: /work
  ports:
    - {name: metrics, containerPort: 9090}
    - {containerPort: 6831, hostPort: 6831, hostIP: 127.0.0.1, protocol: UDP}
  envFrom:
    - {prefix: CFG_, configMapRef: {name: settings, optional: true}}
    - secretRef: {name: token, optional: false}
  env:
    - {name: NUMBER, value: "1e3"}
    - {name: EMPTY}
    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}
    - {name: KEY, valueFrom: {secretKeyRef: {name: token, key: key}}}
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {cpu: 1, memory: 1Gi, example.com/device: 1}
  resizePolicy:
    - {resourceName: cpu, restartPolicy: NotRequired}
  volumeMounts:
    - {name: scratch, mountPath: /tmp, subPath: a, mountPropagation: None}
    - {name: settings, mountPath: /etc/settings, readOnly: true, recursiveReadOnly: IfPossible, subPathExpr: $(POD)}
  volumeDevices:
    - {name: disk, devicePath: /dev/disk}
  livenessProbe:
    httpGet: {port: metrics, path: /live, httpHeaders: [{name: X-Probe, value: "1"}]}
    terminationGracePeriodSeconds: 5
  readinessProbe: {tcpSocket: {port: 9090}, initialDelaySeconds: 1, failureThreshold: 2}
  startupProbe: {grpc: {port: 9091, service: ""}, periodSeconds: 1}
  lifecycle:
    postStart: {exec: {command: ["true"]}}
    preStop: {sleep: {seconds: 5}}
  terminationMessagePath: /tmp/last-words
  terminationMessagePolicy: FallbackToLogsOnError
  securityContext:
    runAsUser: 2147483647
    runAsGroup: 0
    runAsNonRoot: true
    privileged: false
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}
    seLinuxOptions: {level: "s0:c1,c2"}
  stdin: true
  stdinOnce: true
  tty: true
volumes:
  - {name: scratch, emptyDir: {}}
  - {name: settings, configMap: {name: settings, defaultMode: 0440, items: [{key: a, path: b}]}}
  - {name: disk, persistentVolumeClaim: {claimName: disk}}
