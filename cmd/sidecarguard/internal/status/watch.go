package status

import (
	"context"
	"errors"
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

const (
	// gatherFor turns a burst of changes into one status.
	gatherFor = 500 * time.Millisecond
	// recheckEvery is for what ends with no event: a hold, an exception, and the lease of a controller that has died.
	recheckEvery = 15 * time.Second
)

// Watch gives one cluster's status, and again whenever that may have changed, until the context ends.
// It goes on after an error, unless its caller stops.
func Watch(ctx context.Context, flags *kube.Flags, options Options) iter.Seq2[*Status, error] {
	return func(yield func(*Status, error) bool) {
		if flags.IsFleet() {
			yield(nil, errors.New("--watch follows one cluster: give at most one --context, and run it once for each"))
			return
		}
		c, err := flags.Connect()
		if err != nil {
			yield(nil, err)
			return
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		mirror := kube.NewMirror(c, keepHolds)
		for first := true; ; first = false {
			s, err := options.readCluster(ctx, flags, mirror)
			if err == nil && s.gap != nil {
				s, err = nil, s.gap // there is little to follow without the reports
			}
			if ctx.Err() != nil && !first || !yield(s, err) {
				return
			}
			select {
			case <-mirror.Changed():
				time.Sleep(gatherFor)
			case <-time.After(recheckEvery):
			case <-ctx.Done():
				return
			}
		}
	}
}

// keepHolds leaves of an object's metadata only what listHolds reads. So a pod is small, and its other changes wake nobody.
func keepHolds(object client.Object) {
	if o, isMetadata := object.(*metav1.PartialObjectMetadata); isMetadata {
		o.ObjectMeta = metav1.ObjectMeta{
			Namespace: o.Namespace, Name: o.Name, OwnerReferences: o.OwnerReferences, Labels: holdIn(o.Labels), Annotations: holdIn(o.Annotations),
		}
	}
}

func holdIn(pairs map[string]string) map[string]string {
	if value, held := pairs[v1alpha1.AnnotationDoNotHeal]; held {
		return map[string]string{v1alpha1.AnnotationDoNotHeal: value}
	}
	return nil
}
