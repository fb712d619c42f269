# Cloud Storage FUSE: pods annotated gke-gcsfuse/volumes need gke-gcsfuse-sidecar.
#
# Follows gcs-fuse-csi-driver at commit 5fcdc04a. Tests do not run that code.
# A pod that missed the sidecar stays Pending with FailedMount.
#
# It cannot see a volume's source:
# - Volumes in the optional shared node mount mode get no sidecar. Take the annotation off their pods,
#   or they are refused.
# - A pod that has an ordinary Cloud Storage FUSE volume but no annotation is not found.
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
    # This is the Service of the project's own manifests. Remove it where a managed driver has none.
    service:
      namespace: gcs-fuse-csi-driver
      name: gcs-fuse-csi-driver-webhook
  remediation:
    # Not compared: any variable. The sidecar gets no certificate or address in one.
    mode: Report
