package controllers

// Its own kinds, and the policies made from them.
// +kubebuilder:rbac:groups=sidecarguard.io,resources=sidecarrequirements,verbs=get;list;watch
// +kubebuilder:rbac:groups=sidecarguard.io,resources=sidecarrequirements/status,verbs=update
// +kubebuilder:rbac:groups=sidecarguard.io,resources=sidecarreports,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=sidecarrequirements.sidecarguard.io,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// What a verdict and a healing decision read.
// +kubebuilder:rbac:groups="",resources=pods;namespaces;nodes;replicationcontrollers,verbs=get;list;watch
// +kubebuilder:rbac:groups=apps,resources=deployments;replicasets;statefulsets;daemonsets,verbs=get;list;watch
// +kubebuilder:rbac:groups=batch,resources=jobs;cronjobs,verbs=get;list;watch
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=services,verbs=list;watch
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list;watch

// Healing: dry runs of pods, evictions, and annotations that restart or wake an owner.
// +kubebuilder:rbac:groups="",resources=pods;pods/eviction,verbs=create
// +kubebuilder:rbac:groups="",resources=replicationcontrollers,verbs=patch
// +kubebuilder:rbac:groups=apps,resources=deployments;replicasets;statefulsets;daemonsets,verbs=patch
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=patch

// Callers of the metrics endpoint are authenticated and authorised.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// In its own namespace: the lease with its Events, and canaries.
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=sidecarguard-system,resources=leases,verbs=get;create;update
// +kubebuilder:rbac:groups="",namespace=sidecarguard-system,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=apps,namespace=sidecarguard-system,resources=replicasets,verbs=create;delete
