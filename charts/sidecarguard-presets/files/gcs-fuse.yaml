# Cloud Storage FUSE: pods annotated gke-gcsfuse/volumes need gke-gcsfuse-sidecar.
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: gcs-fuse
spec:
  annotation:
    key: gke-gcsfuse/volumes
    values: ["true", "True"]
  requiredContainer:
    name: gke-gcsfuse-sidecar
  admission:
    action: DenyOnceVerified
  injector:
    service:
      namespace: gcs-fuse-csi-driver
      name: gcs-fuse-csi-driver-webhook
  remediation:
    mode: Report
