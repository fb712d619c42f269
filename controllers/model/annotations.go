package model

import (
	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// The annotations by which other tools are told not to evict a pod.
const (
	KarpenterDoNotDisrupt = "karpenter.sh/do-not-disrupt"
	KarpenterDoNotEvict   = "karpenter.sh/do-not-evict"
	AutoscalerSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	DeschedulerNoEviction = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
)

// AutoscalerSafeVolumes lists the volumes whose data may go with the pod.
const AutoscalerSafeVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"

// ownAnnotations are those that the controller itself reads of a PodView. Any other may have been dropped.
var ownAnnotations = cel.KeysOf(
	v1alpha1.AnnotationDoNotHeal, v1alpha1.AnnotationReinjectAt, AnnotationRestartedAt,
	KarpenterDoNotDisrupt, KarpenterDoNotEvict, AutoscalerSafeToEvict, AutoscalerSafeVolumes, DeschedulerNoEviction,
)

// Reads is what the cache must keep of pods and their owners, beside what it always does.
type Reads struct {
	Annotations cel.Keys
	// Compared is kept only as hashes.
	Compared Compared
}

// With returns the union.
func (r Reads) With(other Reads) Reads {
	return Reads{r.Annotations.With(other.Annotations), r.Compared.With(other.Compared)}
}

// Covers tells whether it has all that the other has.
func (r Reads) Covers(other Reads) bool {
	return r.Annotations.Covers(other.Annotations) && r.Compared.Env.Covers(other.Compared.Env) && r.Compared.Annotations.Covers(other.Compared.Annotations)
}

// AwaitsList tells that a requirement reads something that the cache has dropped, and is listing again.
// Until then no cached workload may be judged. Ask before taking the snapshot.
func (rs *Requirements) AwaitsList() bool { return !rs.cached.Covers(rs.Reads) }

// WithCached returns the requirements as they are once every cached record has all of that.
func (rs *Requirements) WithCached(kept Reads) *Requirements {
	next := *rs
	next.cached = kept
	next.rebase()
	return &next
}

// Keeping drops all other annotations of a pod that is not yet stored, and returns it. It may be nil.
func (p *Pod) Keeping(annotations cel.Keys) *Pod {
	if p != nil {
		p.View.keep(annotations)
	}
	return p
}

// Keeping drops all other annotations of an owner that is not yet stored, and returns it. It may be nil.
func (o *Owner) Keeping(annotations cel.Keys) *Owner {
	if o != nil {
		o.Template.keep(annotations)
		o.Self.keep(annotations)
	}
	return o
}

func (v *PodView) keep(annotations cel.Keys) {
	if v != nil {
		v.Object = v.Keeping(annotations)
	}
}
