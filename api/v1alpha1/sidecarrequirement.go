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
	// selector selects objects by label. Default: all.
	// +optional
	Selector *LabelSelector `json:"selector,omitempty"`

	// namespaceSelector selects namespaces by label. Default: all.
	// +optional
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`

	// excludeNamespaces names namespaces to leave out, beside the controller's own exclusions.
	//
	// status.excludedNamespaces shows both.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	ExcludeNamespaces []string `json:"excludeNamespaces,omitempty"`

	// annotation is how an object asks for the sidecar. Without it, every selected object asks.
	// +optional
	Annotation *AnnotationOptIn `json:"annotation,omitempty"`

	// serviceAccountAnnotation is how a pod's ServiceAccount asks. It needs admission.action Disabled.
	//
	// An admission policy cannot see the account. Reports and healing still work. If annotation is set too, a pod
	// must have both.
	// +optional
	ServiceAccountAnnotation *AccountOptIn `json:"serviceAccountAnnotation,omitempty"`

	// when is CEL. Where it gives false, a missing sidecar is no violation.
	//
	// Use it for opt-ins by label and for an injector's skip rules.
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

	// requiredAnyOf is for webhooks that add no container. One entry must match, and a last * makes a name a
	// prefix.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	RequiredAnyOf []Mark `json:"requiredAnyOf,omitempty"`

	// contact says who can help, in one line. Refusals and reports quote it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule=`!self.matches(r"[\p{Cc}\p{Zl}\p{Zp}]")`,message="write contact as one line, without tabs or control characters; a YAML block needs >- to drop its line end"
	// +optional
	Contact string `json:"contact,omitempty"`

	// exceptions let objects run without the sidecar for a time.
	//
	// Meanwhile they count as not asking. Admission ends each on time, with or without the controller.
	// +kubebuilder:validation:MaxItems=200
	// +listType=atomic
	// +optional
	Exceptions []Exception `json:"exceptions,omitempty"`

	// target is Pod, or Deployment for an injector that rewrites Deployments. It is immutable.
	//
	// It is the kind of object that is checked. A Deployment's template must have the container.
	// +kubebuilder:default=Pod
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="target is immutable: create another requirement for the other target"
	// +optional
	Target Target `json:"target,omitempty"`

	// admission is for new pods that lack their sidecar.
	// +kubebuilder:default={}
	// +optional
	Admission Admission `json:"admission,omitzero"`

	// injector describes the webhook that adds the sidecar.
	// +kubebuilder:default={}
	// +optional
	Injector Injector `json:"injector,omitzero"`

	// inject has the API server add the sidecar. It needs Kubernetes 1.36 and further rights.
	//
	// It takes the place of an injector, for pods that ask and lack the sidecar.
	// +optional
	Inject *Injection `json:"inject,omitempty"`

	// remediation is for running pods that lack their sidecar.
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

	// values lists the values that ask. Without it, all but "" and "false" do.
	//
	// That "false" may be in any letter case.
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

	// inheritFromNamespace uses the namespace's annotation where the object's is absent or empty.
	// +kubebuilder:default=false
	// +optional
	InheritFromNamespace bool `json:"inheritFromNamespace,omitempty"`
}

// RequiredContainer names what must be among an object's containers and init containers.
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.namesExpression)",message="write exactly one of name and namesExpression"
type RequiredContainer struct {
	// name is looked for in containers and initContainers. Write this or namesExpression.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +optional
	Name string `json:"name,omitempty"`

	// namesExpression is CEL that lists the names that an object needs.
	//
	// An empty list means that it does not ask. It may read what `when` may.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	NamesExpression string `json:"namesExpression,omitempty"`

	// placeholderImage makes a container with exactly this image count as absent, such as Istio's auto.
	//
	// It is an image that the injector replaces. It cannot be used with inject.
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
	// service is the injector's Service. Nothing is refused in its namespace.
	//
	// That holds for every requirement. Its endpoints are watched, so that its return is noticed at once. Messages
	// name it.
	// +optional
	Service *ServiceReference `json:"service,omitempty"`

	// dependsOn lists pods that the injector needs to start. No requirement refuses them.
	//
	// cert-manager's are an example. They are still reported and healed.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	DependsOn []Dependency `json:"dependsOn,omitempty"`

	// probe is DryRun, or Canary for injectors that serve only Kubernetes' own controllers.
	//
	// It is how the controller learns that a replacement would get the sidecar. DryRun creates the pod in a
	// server-side dry run. Canary also has a ReplicaSet create a pod that never runs. Dapr's injector needs that.
	// +kubebuilder:default=DryRun
	// +optional
	Probe Probe `json:"probe,omitempty"`

	// webhookConfiguration names the MutatingWebhookConfiguration. Set it for a webhook called by URL.
	//
	// Such a webhook cannot be found from service.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	// +optional
	WebhookConfiguration string `json:"webhookConfiguration,omitempty"`

	// checkInterval is how often a healthy injector is checked: at least 5s, or 0s for never.
	//
	// A canary is made at most every 10 minutes.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && (duration(self) == duration('0s') || duration(self) >= duration('5s'))",message="write a duration of at least 5s, such as 30s or 1m, or 0s for no checks"
	// +optional
	CheckInterval *metav1.Duration `json:"checkInterval,omitempty"`
}

// ServiceReference names a Service.
type ServiceReference struct {
	// namespace is the Service's namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Namespace string `json:"namespace"`

	// name is the Service's name.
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
