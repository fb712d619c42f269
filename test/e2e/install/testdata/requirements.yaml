presets:
  dapr:
    enabled: true
    mode: Evict
    spec:
      annotation: {values: ["true", "yes"], ignoreCase: false}
      remediation: {maxPodsPerMinute: 1000000}
requirements:
  "123":
    when: |
      object.metadata.?labels[?'a'].orValue('') != "{{ .Values }}"
    requiredContainer: {name: shipper}
