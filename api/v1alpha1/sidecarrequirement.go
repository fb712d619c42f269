package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SidecarRequirement says which pods ask for a sidecar, usually by the annotation
// or label that its injector reads, and which container shows that they got it.
// A pod that asks and lacks it is a violation. The API server can refuse such new
// pods. The controller reports those that already run, and can replace them.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=sreq,categories=sidecarguard
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="write a name of at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.spec.admission.action`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.remediation.mode`
// +kubebuilder:printcolumn:name="Compliant",type=string,JSONPath=`.status.conditions[?(@.type=="Compliant")].status`
// +kubebuilder:printcolumn:name="Workloads",type=integer,JSONPath=`.status.workloads`
// +kubebuilder:printcolumn:name="Violating",type=integer,JSONPath=`.status.violatingWorkloads`
// +kubebuilder:printcolumn:name="Skipped",type=integer,JSONPath=`.status.skippedWorkloads`
// +kubebuilder:printcolumn:name="Injector",type=string,JSONPath=`.status.conditions[?(@.type=="InjectorAvailable")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type SidecarRequirement struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec says which pods ask for the sidecar, what they must have, and what happens if they lack it.
	// +required
	Spec SidecarRequirementSpec `json:"spec"`

	// status tells whether the requirement is in force, and what violates it.
	// +kubebuilder:default={}
	// +optional
	Status SidecarRequirementStatus `json:"status,omitzero"`
}

// SidecarRequirementList is a list of SidecarRequirements.
// +kubebuilder:object:root=true
type SidecarRequirementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []SidecarRequirement `json:"items"`
}

// SidecarRequirementSpec is judged in this order. An object that is excluded,
// is not selected, does not ask by its annotation or needs no names is not
// requested. One with all the names is compliant. One for which `when` is false
// is not requested. Any other is a violation.
//
// +kubebuilder:validation:XValidation:rule="has(self.annotation) || has(self.serviceAccountAnnotation) || has(self.when) || self.?requiredContainer.namesExpression.hasValue() || self.?selector.matchLabels.orValue({}).size() > 0 || self.?selector.matchExpressions.orValue([]).size() > 0 || self.?namespaceSelector.matchLabels.orValue({}).size() > 0 || self.?namespaceSelector.matchExpressions.orValue([]).size() > 0",message="this would refuse every pod in the cluster: say who asks with annotation, serviceAccountAnnotation, when, requiredContainer.namesExpression, or a selector or namespaceSelector that is not empty"
// +kubebuilder:validation:XValidation:rule="self.target != 'Deployment' || self.remediation.mode != 'Evict'",message="evicting a pod cannot heal target Deployment: write remediation.mode Restart or Auto",fieldPath=".remediation.mode"
// +kubebuilder:validation:XValidation:rule="self.target != 'Deployment' || self.injector.probe != 'Canary'",message="a canary pod proves nothing for target Deployment: write injector.probe DryRun",fieldPath=".injector.probe"
// +kubebuilder:validation:XValidation:rule="self.target != 'Deployment' || !has(self.admission.giveWayAfter) || !self.admission.giveWayAfter.matches('[1-9]')",message="target Deployment refuses the write, and never gives way: remove admission.giveWayAfter",fieldPath=".admission.giveWayAfter"
// +kubebuilder:validation:XValidation:rule="!has(self.inject) || self.target == 'Pod'",message="inject adds a container to pods: write target Pod, or remove inject",fieldPath=".inject"
// +kubebuilder:validation:XValidation:rule="!has(self.inject) || !self.?requiredContainer.namesExpression.hasValue()",message="inject adds one fixed container: write requiredContainer.name in place of namesExpression",fieldPath=".inject"
// +kubebuilder:validation:XValidation:rule="!has(self.inject) || !self.?requiredContainer.name.hasValue() || self.inject.container.name == self.requiredContainer.name",message="inject must add the required container: write the same name as in requiredContainer.name",fieldPath=".inject.container.name"
// +kubebuilder:validation:XValidation:rule="!has(self.inject) || !self.?requiredContainer.placeholderImage.hasValue()",message="inject adds a container and cannot fill in one that the pod declares: remove requiredContainer.placeholderImage, or inject",fieldPath=".inject"
// +kubebuilder:validation:XValidation:rule="has(self.requiredContainer) != has(self.requiredAnyOf)",message="write exactly one of requiredContainer and requiredAnyOf"
// +kubebuilder:validation:XValidation:rule="!has(self.inject) || !has(self.requiredAnyOf)",message="inject adds one fixed container: write requiredContainer.name in place of requiredAnyOf",fieldPath=".inject"
// +kubebuilder:validation:XValidation:rule="!has(self.requiredAnyOf) || self.remediation.onOutdated == 'Ignore' || has(self.remediation.compare) || self.requiredAnyOf.exists(mark, has(mark.container))",message="a volume or an environment variable has no image to compare: write remediation.compare, or remediation.onOutdated Ignore",fieldPath=".remediation.onOutdated"
// +kubebuilder:validation:XValidation:rule="!has(self.serviceAccountAnnotation) || self.admission.action == 'Disabled'",message="an admission policy cannot see a pod's ServiceAccount: write admission.action Disabled",fieldPath=".admission.action"
// +kubebuilder:validation:XValidation:rule="!has(self.serviceAccountAnnotation) || self.target == 'Pod' && self.injector.probe == 'DryRun' && !has(self.inject)",message="only a dry run of a pod has that pod's ServiceAccount: write target Pod and injector.probe DryRun, and no inject",fieldPath=".serviceAccountAnnotation"
type SidecarRequirementSpec struct {
	// selector narrows the requirement to objects with these labels. Default: all.
	// +optional
	Selector *LabelSelector `json:"selector,omitempty"`

	// namespaceSelector narrows the requirement to namespaces with these labels. Default: all.
	// +optional
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// excludeNamespaces names namespaces to leave out, beside the controller's
	// own exclusions. status.excludedNamespaces shows both.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	ExcludeNamespaces []string `json:"excludeNamespaces,omitempty"`

	// annotation is how an object asks for the sidecar. Without it, every selected object asks.
	// +optional
	Annotation *AnnotationOptIn `json:"annotation,omitempty"`

	// serviceAccountAnnotation makes a pod ask by an annotation of its ServiceAccount.
	// If annotation is set too, a pod must have both. It needs admission.action Disabled,
	// since an admission policy cannot see the account. Reports and healing still work.
	// +optional
	ServiceAccountAnnotation *AccountOptIn `json:"serviceAccountAnnotation,omitempty"`

	// when is CEL that gives a boolean; where it is false, a missing sidecar is
	// no violation. Use it for opt-ins by label and for an injector's skip rules.
	//
	// It may read: of namespaceObject.metadata, name, labels and annotations; of
	// object.metadata, namespace, labels and annotations; of the pod spec
	// (object.spec, or object.spec.template.spec for target Deployment),
	// hostNetwork, serviceAccountName, automountServiceAccountToken,
	// shareProcessNamespace, volumes[].name, and the name, image, restartPolicy and
	// env[].name of containers and initContainers. Empty fields are absent, so write
	// object.metadata.?labels[?'key'].orValue("").
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	When string `json:"when,omitempty"`

	// requiredContainer is what an object that asks must have. Write this or requiredAnyOf.
	// +optional
	RequiredContainer RequiredContainer `json:"requiredContainer,omitzero"`

	// requiredAnyOf is for webhooks that add no container. An object that asks
	// must have one of these containers, volumes or environment variables.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	RequiredAnyOf []Mark `json:"requiredAnyOf,omitempty"`

	// contact says who can help, as one line of text. Refusals and reports quote it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r"[\p{Cc}\p{Zl}\p{Zp}]")`,message="write contact as one line, without tabs or control characters; a YAML block needs >- to drop its line end"
	// +optional
	Contact string `json:"contact,omitempty"`

	// exceptions excuse objects for a time, during which they count as not
	// asking. Admission ends each on time, with or without the controller.
	// +kubebuilder:validation:MaxItems=200
	// +listType=atomic
	// +optional
	Exceptions []Exception `json:"exceptions,omitempty"`

	// target is the kind of object that the injector changes: Pod, or Deployment
	// for injectors that rewrite the Deployment's template. It cannot be changed.
	// +kubebuilder:default=Pod
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="target is immutable: create another requirement for the other target"
	// +optional
	Target Target `json:"target,omitempty"`

	// admission says what the API server does with a new pod that lacks its sidecar.
	// +kubebuilder:default={}
	// +optional
	Admission Admission `json:"admission,omitzero"`

	// injector says where the injector runs and how to tell that it works.
	// +kubebuilder:default={}
	// +optional
	Injector Injector `json:"injector,omitzero"`

	// inject has the API server itself add the sidecar to pods that ask and lack
	// it, in place of an injector. It needs Kubernetes 1.36 and further rights.
	// +optional
	Inject *Injection `json:"inject,omitempty"`

	// remediation says what the controller does with running pods that lack their sidecar.
	// +kubebuilder:default={}
	// +optional
	Remediation Remediation `json:"remediation,omitzero"`
}

// AnnotationOptIn is the annotation by which an object asks for a sidecar.
// +kubebuilder:validation:XValidation:rule="!self.ignoreCase || has(self.values)",message="ignoreCase applies to values: list the values that ask, or remove ignoreCase"
type AnnotationOptIn struct {
	// key is the annotation's key, such as vault.hashicorp.com/agent-inject.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	// +required
	Key string `json:"key"`

	// values lists the values that ask. Without it, every value asks except
	// the empty one and "false" in any letter case.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Values []string `json:"values,omitempty"`

	// ignoreCase compares values in any letter case.
	// +kubebuilder:default=false
	// +optional
	IgnoreCase bool `json:"ignoreCase,omitempty"`

	// inheritFromNamespace lets the namespace's annotation decide where the
	// object's own is absent or empty.
	// +kubebuilder:default=false
	// +optional
	InheritFromNamespace bool `json:"inheritFromNamespace,omitempty"`
}

// RequiredContainer names what must be among an object's containers and init containers.
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.namesExpression)",message="write exactly one of name and namesExpression"
type RequiredContainer struct {
	// name is looked for in containers and initContainers.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Name string `json:"name,omitempty"`

	// namesExpression is CEL that gives the list of names that this object
	// needs. An empty list means that it does not ask. It may read what `when` may.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	NamesExpression string `json:"namesExpression,omitempty"`

	// placeholderImage is an image that the injector replaces, such as Istio's
	// auto. A container with exactly this image counts as absent.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[!-~]+$`
	// +optional
	PlaceholderImage string `json:"placeholderImage,omitempty"`
}

// Target is the kind of object that a requirement judges.
// +kubebuilder:validation:Enum=Pod;Deployment
// +kubebuilder:validation:MaxLength=10
type Target string

// The targets.
const (
	TargetPod        Target = "Pod"
	TargetDeployment Target = "Deployment"
)

// Injector describes the webhook that adds the sidecar.
type Injector struct {
	// service is the injector's Service. Its endpoints are watched, so that its
	// return is noticed at once, and no requirement refuses anything in its namespace.
	// +optional
	Service *ServiceReference `json:"service,omitempty"`

	// dependsOn lists the pods that the injector needs in order to start, such as
	// cert-manager's. No requirement refuses them. They are still reported and healed.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// probe is how the controller learns that a replacement would get the
	// sidecar. DryRun creates the pod in a server-side dry run. Canary also has a
	// ReplicaSet create a pod that never runs. Use it for an injector that serves
	// only Kubernetes' own controllers, such as Dapr's.
	// +kubebuilder:default=DryRun
	// +optional
	Probe Probe `json:"probe,omitempty"`

	// webhookConfiguration names the injector's MutatingWebhookConfiguration.
	// Set it if the webhook is called by URL, and so cannot be found from service.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	WebhookConfiguration string `json:"webhookConfiguration,omitempty"`

	// checkInterval is how often injection is tried while nothing is wrong: at
	// least 5s, or 0s for never. A canary is made at most every 10 minutes.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && (duration(self) == duration('0s') || duration(self) >= duration('5s'))",message="write a duration of at least 5s, such as 30s or 1m, or 0s for no checks"
	// +optional
	CheckInterval *metav1.Duration `json:"checkInterval,omitempty"`
}

// ServiceReference names a Service.
type ServiceReference struct {
	// namespace of the Service.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Namespace string `json:"namespace"`

	// name of the Service.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Name string `json:"name"`
}

// Probe is a way of testing an injector.
// +kubebuilder:validation:Enum=DryRun;Canary
// +kubebuilder:validation:MaxLength=6
type Probe string

// The probes.
const (
	ProbeDryRun Probe = "DryRun"
	ProbeCanary Probe = "Canary"
)

// Remediation configures healing.
type Remediation struct {
	// mode is Report to disrupt nothing, Evict to evict the pods within their
	// disruption budget, Restart to do what `kubectl rollout restart` does, or
	// Auto to use whichever keeps the workload serving. No mode acts without
	// evidence that the replacement will have the sidecar.
	// +kubebuilder:default=Report
	// +optional
	Mode RemediationMode `json:"mode,omitempty"`

	// maxConcurrentWorkloads is how many workloads are healed at a time.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxConcurrentWorkloads int32 `json:"maxConcurrentWorkloads,omitempty"`

	// maxPodsPerMinute is how many pods are disrupted in any minute. A restart
	// counts all of the workload's pods.
	// +kubebuilder:default=120
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxPodsPerMinute int32 `json:"maxPodsPerMinute,omitempty"`

	// soakSeconds is how long a replacement must stay ready, without a restart,
	// to count as a survivor. Healing puts at most two ready pods more at risk
	// than it has survivors. 0 turns this slow start off.
	// +kubebuilder:default=30
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	// +optional
	SoakSeconds *int32 `json:"soakSeconds,omitempty"`

	// localData is for running pods with a disk-backed emptyDir or a generic ephemeral
	// volume, whose data goes with the pod. Protect leaves them running. Discard replaces them.
	// +kubebuilder:default=Protect
	// +optional
	LocalData LocalDataPolicy `json:"localData,omitempty"`

	// windows say when ready pods may be disrupted. An open Deny window wins, and
	// once any Allow window exists, one must be open. Pods that are not ready are
	// healed at any time. Default: always.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Windows []Window `json:"windows,omitempty"`

	// evictOwners lists operators' kinds whose pods may be evicted, one at a
	// time. List a kind only if it recreates an evicted pod and survives its loss.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	EvictOwners []OwnerKind `json:"evictOwners,omitempty"`

	// onOptInChange is for pods that began to ask for the sidecar after they were created,
	// as when their namespace gets a label. Report leaves them running. Heal replaces them.
	// +kubebuilder:default=Report
	// +optional
	OnOptInChange OptInChangePolicy `json:"onOptInChange,omitempty"`

	// onOutdated is for pods whose sidecar image, or a value that compare names, differs
	// from what a new pod would get: Ignore makes no probe for them, Report shows them,
	// and Heal also replaces them as mode says. It never affects admission.
	// +kubebuilder:default=Ignore
	// +optional
	OnOutdated OutdatedPolicy `json:"onOutdated,omitempty"`

	// compare names what else makes a pod outdated, such as the injector's trust bundle.
	// It has no effect while onOutdated is Ignore.
	// +optional
	Compare *Compare `json:"compare,omitempty"`
}

// OwnerKind names a kind that controls pods directly.
type OwnerKind struct {
	// apiGroup is the kind's API group without a version, such as apps.kruise.io.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +required
	APIGroup string `json:"apiGroup"`

	// kind is as in the pod's ownerReferences, such as CloneSet.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	// +required
	Kind string `json:"kind"`
}

// RemediationMode is how violators are healed.
// +kubebuilder:validation:Enum=Report;Evict;Restart;Auto
// +kubebuilder:validation:MaxLength=7
type RemediationMode string

// The remediation modes.
const (
	ModeReport  RemediationMode = "Report"
	ModeEvict   RemediationMode = "Evict"
	ModeRestart RemediationMode = "Restart"
	ModeAuto    RemediationMode = "Auto"
)

// LocalDataPolicy is what happens to pods whose data would go with them.
// +kubebuilder:validation:Enum=Protect;Discard
// +kubebuilder:validation:MaxLength=7
type LocalDataPolicy string

// The policies for local data.
const (
	LocalDataProtect LocalDataPolicy = "Protect"
	LocalDataDiscard LocalDataPolicy = "Discard"
)

// OptInChangePolicy is what happens to pods that began to ask after they were admitted.
// +kubebuilder:validation:Enum=Report;Heal
type OptInChangePolicy string

// The policies for changed opt-ins.
const (
	OptInChangeReport OptInChangePolicy = "Report"
	OptInChangeHeal   OptInChangePolicy = "Heal"
)

// OutdatedPolicy is what happens to pods that run an older sidecar than a new pod would get.
// +kubebuilder:validation:Enum=Ignore;Report;Heal
type OutdatedPolicy string

// The policies for outdated sidecars.
const (
	OutdatedIgnore OutdatedPolicy = "Ignore"
	OutdatedReport OutdatedPolicy = "Report"
	OutdatedHeal   OutdatedPolicy = "Heal"
)
