# Two example Applications. Set repoURL to your copy of this repository, and the image to yours.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sidecarguard
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/sidecarguard.git
    targetRevision: HEAD
    path: charts/sidecarguard
    helm:
      valuesObject:
        image:
          repository: registry.example.com/sidecarguard
        rbac:
          # The names of your requirements. Remove a name only once its requirement has been pruned.
          requirements: [vault]
  destination:
    server: https://kubernetes.default.svc
    namespace: sidecarguard-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sidecarguard-presets
  namespace: argocd
  # Deleting this Application deletes the requirements, and so ends enforcement.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/sidecarguard.git
    targetRevision: HEAD
    path: charts/sidecarguard-presets
    helm:
      valuesObject:
        presets:
          vault: {enabled: true, mode: Auto}
  destination:
    server: https://kubernetes.default.svc
    namespace: sidecarguard-system
  syncPolicy:
    # allowEmpty lets the last requirement be pruned.
    automated: {prune: true, selfHeal: true, allowEmpty: true}
    # The CRD comes from the other Application, which may sync later.
    syncOptions: [SkipDryRunOnMissingResource=true]
    retry:
      limit: 20
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
