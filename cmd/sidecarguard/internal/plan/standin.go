package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// standIn is what a sidecar is compared with where its own next pod is not known.
// It can show that one differs, and never that one is current. The zero value shows nothing.
type standIn struct {
	basis Basis
	// A difference counts only where all samples agree, as they do on a trust bundle.
	samples []sample
	// These tell the user what was done.
	ifDifferent, ifSame string
}

type sample struct {
	images model.Images
	values *model.Values
}

// standInFor takes the next pods that the injector did serve or, without any, the newest pod that it has served.
func (p *planner) standInFor(ctx context.Context, r *model.Requirement, all []*comparison, sidecars []sidecar) *standIn {
	var samples []sample
	for _, c := range all {
		if result := c.result(r); result.Has(r.Name) && result.Confirmed && !c.seen[r.Name].imageChanged && !c.carries(r) {
			samples = append(samples, sample{result.Present[r.Name], result.Values[r.Name]})
		}
	}
	if len(samples) > 0 {
		return &standIn{
			basis: ByOtherWorkloads, samples: samples,
			ifDifferent: "They differ from what all other workloads' next pods would get. A setting of their own may be the cause.",
			ifSame:      "They match what other workloads' next pods have in common, which is no proof that they are current.",
		}
	}
	newest := newestInjected(r, sidecars)
	if newest == nil {
		return &standIn{}
	}
	var values *model.Values
	// The cache has only hashes. A list needs no right that plan has not used already.
	err := apiclient.Each(ctx, p.Client, &corev1.PodList{}, func(pod *corev1.Pod) {
		values = r.Compared.Probed(pod.Annotations, &pod.Spec, newest.pod.Created, p.now)
	}, client.InNamespace(newest.Ref.Namespace), client.MatchingFields{metav1.ObjectNameField: newest.pod.Name})
	if err != nil || values == nil {
		return &standIn{}
	}
	pod := fmt.Sprintf("the newest pod with this sidecar, %s/%s, which is %s old", newest.Ref.Namespace, newest.pod.Name, duration.HumanDuration(max(0, p.now.Sub(newest.pod.Created.Time()))))
	const caveat = "That pod may be outdated itself."
	return &standIn{
		basis: ByNewestPod, samples: []sample{{newest.images, values}},
		ifDifferent: fmt.Sprintf("They differ from %s. %s", pod, caveat), ifSame: fmt.Sprintf("They do not differ from %s. %s", pod, caveat),
	}
}

// newestInjected passes over a pod that got the sidecar from its template. It is nil if there is no other.
func newestInjected(r *model.Requirement, sidecars []sidecar) (newest *sidecar) {
	for i, s := range sidecars {
		owner := s.pod.Owner
		carried := r.Spec().Target == v1alpha1.TargetPod && owner != nil && owner.Template != nil && !s.NeedsInjection(owner, r.Name)
		if s.asked && !carried && (newest == nil || s.pod.Created > newest.pod.Created) {
			newest = &sidecars[i]
		}
	}
	return newest
}

// difference looks only at annotations and at the sidecar's containers. Another workload's own containers say nothing of this one's.
func (in *standIn) difference(s sidecar) (d cluster.Difference) {
	if len(in.samples) == 0 {
		return d
	}
	first := in.samples[0]
	for _, name := range slices.Sorted(maps.Keys(s.images)) {
		image, known := first.images[name]
		if known && !model.SameImage(s.images[name], image) && in.all(func(other sample) bool { return model.SameImage(other.images[name], image) }) {
			d.Containers = append(d.Containers, v1alpha1.OutdatedContainer{Name: name, RunningImage: s.images[name], CurrentImage: image})
		}
	}
	for _, differs := range first.values.Differences(s.pod.View) {
		_, ofSidecar := s.images[differs.Name.Container]
		shared := func(other sample) bool {
			value, _ := other.values.Get(differs.Name)
			return value.Hash == differs.Hash && value.Former == ""
		}
		if (ofSidecar || differs.Name.Container == "") && in.all(shared) {
			d.Values = append(d.Values, cluster.ValueName(differs.Name))
		}
	}
	return d
}

func (in *standIn) all(test func(sample) bool) bool {
	return !slices.ContainsFunc(in.samples, func(s sample) bool { return !test(s) })
}
