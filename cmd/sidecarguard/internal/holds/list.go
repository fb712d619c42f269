package holds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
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

// Listing is what is on hold or excused.
type Listing struct {
	Holds      []Hold      `json:"holds"`
	Exceptions []Exception `json:"exceptions"`
}

// List finds what bears on a namespace or, given "", on any. The notes say what the user may not read.
func List(ctx context.Context, c client.Reader, requirements []*v1alpha1.SidecarRequirement, namespace string, now time.Time) (l Listing, notes []string, err error) {
	l = NewListing()
	for _, r := range requirements {
		l.addExceptions(r, namespace, now)
	}
	notes, err = l.addHolds(ctx, c, namespace, now)
	return l, notes, err
}

func (l *Listing) addExceptions(r *v1alpha1.SidecarRequirement, namespace string, now time.Time) {
	for i, e := range r.Spec.Exceptions {
		if namespace == "" || namespace == e.Namespace {
			l.Exceptions = append(l.Exceptions, Exception{
				Requirement: r.Name, Index: i, Namespace: e.Namespace, Selector: e.Selector, Until: e.End(), Reason: e.Reason, Expired: !now.Before(e.End()),
			})
		}
	}
}

// Include adds the listing of one of several clusters.
func (l *Listing) Include(cluster string, other Listing) {
	for _, hold := range other.Holds {
		hold.Cluster = cluster
		l.Holds = append(l.Holds, hold)
	}
	for _, e := range other.Exceptions {
		e.Cluster = cluster
		l.Exceptions = append(l.Exceptions, e)
	}
}

// NewListing returns one that is empty, also as JSON.
func NewListing() Listing { return Listing{Holds: []Hold{}, Exceptions: []Exception{}} }

// lister reads the objects themselves, so that it needs neither a report nor a running controller.
type lister struct {
	now        time.Time
	namespace  string
	controller string
	// kinds grows by the kinds that are found to control others.
	kinds []schema.GroupVersionKind
	found map[Hold]int
}

func (l *Listing) addHolds(ctx context.Context, c client.Reader, namespace string, now time.Time) (notes []string, err error) {
	r := lister{now: now, namespace: namespace, kinds: append([]schema.GroupVersionKind{kindPod}, ownerKinds...), found: map[Hold]int{}}
	if r.controller, err = ControllerNamespace(ctx, c); err != nil && !errors.Is(err, ErrNoController) {
		return nil, err
	}
	var hidden []string
	read := func(kind schema.GroupVersionKind, options ...client.ListOption) error {
		switch err := each(ctx, c, kind, r.visit, options...); {
		case apierrors.IsForbidden(err):
			hidden = append(hidden, kind.Kind)
		case err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err):
			return fmt.Errorf("listing the holds on each %s: %w", kind.Kind, err)
		}
		return nil
	}
	err = read(kindNamespace)
	for i := 0; err == nil && i < len(r.kinds); i++ {
		err = read(r.kinds[i], client.InNamespace(namespace))
	}
	if len(hidden) > 0 {
		notes = append(notes, "Holds are not shown for these kinds, which you may not list: "+strings.Join(hidden, ", ")+".")
	}
	for hold, count := range r.found {
		if hold.Scope == Pods {
			hold.Pods = count
		}
		l.Holds = append(l.Holds, hold)
	}
	slices.SortFunc(l.Holds, widestFirst)
	return notes, err
}

func (r *lister) visit(object *metav1.PartialObjectMetadata) {
	kind, owner := object.GroupVersionKind(), metav1.GetControllerOf(object)
	if owner != nil && (kind == kindPod || kind == kindReplicaSet) {
		// A static pod's controller is its Node.
		if above := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind); above.Group != "" && !slices.Contains(r.kinds, above) {
			r.kinds = append(r.kinds, above)
		}
	}
	hold, held := on(object, scopeOf(object, r.controller), r.now)
	elsewhere := r.namespace != "" && hold.Scope != Cluster && hold.Namespace != r.namespace
	if !held || elsewhere || kind == kindReplicaSet && copiesAnnotations(owner) {
		return
	}
	if kind == kindPod && owner != nil {
		hold.Kind, hold.Name = owner.Kind, owner.Name
	}
	r.found[hold]++
}

func widestFirst(a, b Hold) int {
	width := func(h Hold) int { return slices.Index([]Scope{Cluster, Namespace, Workload, Pods}, h.Scope) }
	return cmp.Or(cmp.Compare(width(a), width(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), a.Until.Compare(b.Until))
}

// PrintHolds writes a line for each hold and exception, and nothing if there is none.
func (l *Listing) PrintHolds(p *terminal.Printer) {
	line := func(tone terminal.Tone, cluster, format string, args ...any) {
		p.Linef(tone, "%s", fleet.Label(cluster, fmt.Sprintf(format, args...)))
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
