package v1alpha1

// Labels and annotations that users set.
const (
	// LabelAdmission, set to LabelAdmissionDisabled on a namespace, is the
	// emergency switch: nothing is refused there, with or without the controller.
	LabelAdmission = "sidecarguard.io/admission"
	// LabelAdmissionDisabled is the only value of LabelAdmission with a meaning.
	LabelAdmissionDisabled = "disabled"

	// AnnotationDoNotHeal on a pod, workload or namespace keeps its pods from
	// being disrupted. It counts as a label too. ParseHold reads its value.
	AnnotationDoNotHeal = "sidecarguard.io/do-not-heal"

	// AnnotationHealRequestedAt on a workload or a namespace has its pods that are older
	// than that time healed as under ModeAuto. ParseHealRequest reads its value.
	AnnotationHealRequestedAt = "sidecarguard.io/heal-requested-at"
)

// Labels and annotations that the controller sets.
const (
	// LabelManagedBy is ManagedBy on every object that the controller creates.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// ManagedBy is the value of LabelManagedBy.
	ManagedBy = "sidecarguard"

	// LabelCanary marks a canary ReplicaSet and its pod.
	LabelCanary = "sidecarguard.io/canary"

	// AnnotationProbe lets a dry run through admission, so that its result can be judged.
	AnnotationProbe = "sidecarguard.io/probe"
	// AnnotationRetryAt is written to an owner's metadata to end Kubernetes' back-off.
	AnnotationRetryAt = "sidecarguard.io/retry-at"
	// AnnotationReinjectAt is written to a Deployment's metadata to send it
	// through an injector that rewrites Deployments.
	AnnotationReinjectAt = "sidecarguard.io/reinject-at"
	// AnnotationOpenReports marks a SidecarReport that may own an OpenReports Report.
	AnnotationOpenReports = "sidecarguard.io/openreports"
)
