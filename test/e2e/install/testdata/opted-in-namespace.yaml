apiVersion: v1
kind: Namespace
metadata:
  name: meshed
  labels:
    dynakube.internal.dynatrace.com/instance: dynakube
    istio-injection: enabled
    kuma.io/sidecar-injection: enabled
  annotations:
    instrumentation.opentelemetry.io/inject-java: "true"
    linkerd.io/inject: enabled
    sidecar.jaegertracing.io/inject: "true"
    sidecar.opentelemetry.io/inject: "true"
