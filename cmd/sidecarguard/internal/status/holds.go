package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Exception is one of a requirement's exceptions. Fields may be added, but none changes.
type Exception struct {
	Cluster     string `json:"cluster,omitempty"`
	Requirement string `json:"requirement"`
	// Index is its place in spec.exceptions.
	Index     int                     `json:"index"`
	Namespace string                  `json:"namespace"`
	Selector  *v1alpha1.LabelSelector `json:"selector,omitempty"`
	Until     time.Time               `json:"until"`
	Reason    string                  `json:"reason"`
	Expired   bool                    `json:"expired"`
}

// Listing is what is on hold, excused or left out.
type Listing struct {
	Holds              []cluster.Hold     `json:"holds"`
	Exceptions         []Exception        `json:"exceptions"`
	ExcludedNamespaces cluster.Exclusions `json:"excludedNamespaces"`
}

// newListing has lists that are empty as JSON, not null.
func newListing() Listing {
	return Listing{Holds: []cluster.Hold{}, Exceptions: []Exception{}, ExcludedNamespaces: cluster.Exclusions{}}
}

// include adds the listing of one of several clusters.
func (l *Listing) include(name string, other Listing) {
	l.ExcludedNamespaces.Include(name, other.ExcludedNamespaces)
	for _, hold := range other.Holds {
		hold.Cluster = name
		l.Holds = append(l.Holds, hold)
	}
	for _, e := range other.Exceptions {
		e.Cluster = name
		l.Exceptions = append(l.Exceptions, e)
	}
}

// exceptionsOf lists the exceptions for a namespace or, given "", for any.
func exceptionsOf(requirements []*v1alpha1.SidecarRequirement, namespace string, now time.Time) []Exception {
	exceptions := []Exception{}
	for _, r := range requirements {
		for i, e := range r.Spec.Exceptions {
			if namespace == "" || namespace == e.Namespace {
				exceptions = append(exceptions, Exception{
					Requirement: r.Name, Index: i, Namespace: e.Namespace, Selector: e.Selector, Until: e.End(), Reason: e.Reason, Expired: !now.Before(e.End()),
				})
			}
		}
	}
	return exceptions
}

// holdFinder collects the holds on the objects that it visits.
type holdFinder struct {
	now                            time.Time
	namespace, controllerNamespace string
	// places is what to list. A search of everywhere adds the kinds that are found to control pods or ReplicaSets.
	places []v1alpha1.HoldPlace
	// found counts the objects that carry each hold.
	found map[cluster.Hold]int
}

// listHolds finds the holds that bear on a namespace or, given "", on any. The notes say what the user may not read.
// It reads the objects themselves, so that it needs neither a report nor a running controller.
// The API server cannot select by an annotation, so without places it reads them all.
func listHolds(ctx context.Context, c client.Reader, controllerNamespace, namespace string, places []v1alpha1.HoldPlace, now time.Time) (holds []cluster.Hold, notes []string, err error) {
	f := holdFinder{now: now, namespace: namespace, controllerNamespace: controllerNamespace, places: slices.Clone(places), found: map[cluster.Hold]int{}}
	if len(places) == 0 {
		f.add(cluster.KindNamespace)
		f.add(model.KindPod.WithVersion("v1"))
		for _, kind := range model.Kinds {
			f.add(kind.WithVersion("v1"))
		}
	}
	var hidden []string
	for i := 0; i < len(f.places); i++ { //nolint:intrange // the kinds of other owners are added meanwhile
		place := f.places[i]
		// The client leaves the namespace out for a kind that has none.
		switch err := apiclient.EachMetadata(ctx, c, schema.FromAPIVersionAndKind(place.APIVersion, place.Kind), func(object *metav1.PartialObjectMetadata) {
			f.visit(object)
			if len(places) == 0 {
				f.addOwnerOf(object)
			}
		}, client.InNamespace(place.Namespace)); {
		case apierrors.IsForbidden(err) && !slices.Contains(hidden, place.Kind):
			hidden = append(hidden, place.Kind)
		case err != nil && !apierrors.IsForbidden(err) && !kube.IsNotInstalled(err):
			return nil, nil, fmt.Errorf("listing the holds on each %s: %w", place.Kind, err)
		}
	}
	if len(hidden) > 0 {
		notes = append(notes, "Holds are not shown for these kinds, which you may not list: "+strings.Join(hidden, ", ")+".")
	}
	return f.holds(), notes, nil
}

func (f *holdFinder) add(kind schema.GroupVersionKind) {
	if place := (v1alpha1.HoldPlace{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: f.namespace}); !slices.Contains(f.places, place) {
		f.places = append(f.places, place)
	}
}

func (f *holdFinder) addOwnerOf(object *metav1.PartialObjectMetadata) {
	kind, owner := object.GroupVersionKind().GroupKind(), metav1.GetControllerOfNoCopy(object)
	if owner == nil || kind != model.KindPod && kind != model.KindReplicaSet {
		return
	}
	// The core group has nothing to add: a static pod's controller is its Node.
	if above := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind); above.Group != "" {
		f.add(above)
	}
}

func (f *holdFinder) visit(object *metav1.PartialObjectMetadata) {
	kind, owner := object.GroupVersionKind().GroupKind(), metav1.GetControllerOfNoCopy(object)
	hold, held := cluster.HoldOn(object, f.controllerNamespace, f.now)
	elsewhere := f.namespace != "" && hold.Scope != cluster.ScopeCluster && hold.Namespace != f.namespace
	if !held || elsewhere || cluster.AnnotatedBy(object) != "" {
		return
	}
	if kind == model.KindPod && owner != nil {
		hold.Kind, hold.Name = owner.Kind, owner.Name
	}
	f.found[hold]++
}

// holds lists what was found, widest first.
func (f *holdFinder) holds() []cluster.Hold {
	holds := []cluster.Hold{}
	for hold, count := range f.found {
		if hold.Scope == cluster.ScopePods {
			hold.Pods = count
		}
		holds = append(holds, hold)
	}
	scopes := []cluster.HoldScope{cluster.ScopeCluster, cluster.ScopeNamespace, cluster.ScopeWorkload, cluster.ScopePods}
	slices.SortFunc(holds, func(a, b cluster.Hold) int {
		return cmp.Or(cmp.Compare(slices.Index(scopes, a.Scope), slices.Index(scopes, b.Scope)),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), a.Until.Compare(b.Until))
	})
	return holds
}

// printHolds writes a line for each hold and exception, and nothing if there is none.
func (l *Listing) printHolds(p *terminal.Printer) {
	line := func(tone terminal.Tone, clusterName, format string, args ...any) {
		p.Linef(tone, "%s", kube.Label(clusterName, fmt.Sprintf(format, args...)))
	}
	p.Paragraph()
	for _, h := range l.Holds {
		line(terminal.Warning, h.Cluster, "Healing is on hold for %s, %s.", h.Subject(), h.End())
	}
	for _, e := range l.Exceptions {
		subject, end := "namespace "+e.Namespace, e.Until.Format(time.RFC3339)
		if e.Selector != nil {
			subject = "part of " + subject
		}
		if e.Expired {
			line(terminal.Plain, e.Cluster, "Requirement %s excused %s until %s: %q. That has expired, so spec.exceptions[%d] can be removed.", e.Requirement, subject, end, e.Reason, e.Index)
		} else {
			line(terminal.Warning, e.Cluster, "Requirement %s excuses %s until %s: %q.", e.Requirement, subject, end, e.Reason)
		}
	}
}
