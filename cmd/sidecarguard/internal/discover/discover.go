// Package discover works out, from dry runs, what each mutating webhook adds to pods, which running pods
// lack it, and a requirement that would report them. It shows the names of environment variables but no value.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Request says where to look.
type Request struct {
	// Namespace is empty for all but the Excluded.
	Namespace string
	Excluded  []string
	Presets   []*cel.Rule
	// Draft asks for requirements, which take further dry runs.
	Draft    bool
	Progress func(format string, args ...any)
}

// Discovery is what a cluster's webhooks do to its pods.
type Discovery struct {
	*Result
	Drafts []*Draft
	Notes  []string
	// Down lists the webhooks that fail open, added nothing, and whose Service has no ready endpoint.
	Down []*cluster.Webhook
	// Gap is set where some workloads could not be looked at.
	Gap error
	// Flags are those that chose the namespaces.
	Flags []string
}

// discoverer is one call of Discover.
type discoverer struct {
	*cluster.Snapshot
	webhooks []*cluster.Webhook
	marks    map[types.UID]Marks
	accounts map[client.ObjectKey]*corev1.ServiceAccount
}

// source is a template, or a pod that has none, with the pods that are compared with its dry run.
type source struct {
	workload *model.Workload
	// owner is nil for a pod that has no template.
	owner client.Object
	pods  []*model.Pod
}

// Discover tries each workload's next pod in a dry run, and compares it with the pods that run. It changes nothing.
func Discover(ctx context.Context, config *rest.Config, request Request) (*Discovery, error) {
	if slices.Contains(request.Excluded, request.Namespace) {
		return nil, fmt.Errorf("namespace %s is excluded; to look at it, pass --exclude-namespaces without it", request.Namespace)
	}
	p, err := cluster.NewSnapshot(config, request.Namespace, request.Progress)
	if err != nil {
		return nil, err
	}
	d := &discoverer{Snapshot: p, marks: map[types.UID]Marks{}, accounts: map[client.ObjectKey]*corev1.ServiceAccount{}}
	if d.webhooks, err = cluster.PodWebhooks(ctx, d.Client, request.Presets); err != nil {
		return nil, err
	}
	if err := d.ReadWorkloads(ctx, func(pod *corev1.Pod) { d.marks[pod.UID] = MarksOf(&pod.Spec) }); err != nil {
		return nil, err
	}
	if request.Draft {
		if err := d.Without(d.ListAccounts(ctx, d.accounts, d.Namespace), "ServiceAccounts", "no draft asks by an account's annotation"); err != nil {
			return nil, err
		}
	}
	sources := d.sources(request.Excluded)
	samples := make([]*Sample, len(sources))
	d.InParallel(ctx, "Probing", len(sources), func(i int) { samples[i] = d.sample(ctx, sources[i]) })
	samples = slices.DeleteFunc(samples, func(s *Sample) bool { return s == nil })
	found := &Discovery{Result: Analyze(d.webhooks, samples, request.Presets), Notes: d.Notes, Gap: d.Gap}
	if found.Down, err = d.down(ctx, found.Findings); err != nil {
		return nil, err
	}
	if request.Draft {
		d.Progress("Finding out how pods ask")
		found.Drafts = found.Result.Drafts(request.Namespace)
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return found, nil
}

// down finds the webhooks whose silence shows nothing, since no call reaches them.
func (d *discoverer) down(ctx context.Context, findings []*Finding) (down []*cluster.Webhook, err error) {
	for _, f := range findings {
		if !f.Idle() || f.Webhooks[0].ClientConfig.Service == nil {
			continue
		}
		service := f.Webhooks[0].ClientConfig.Service
		state, err := d.ReadService(ctx, v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name})
		if err != nil {
			return nil, err
		}
		if state.Missing || state.NoEndpoints {
			down = append(down, f.Webhooks[0])
		}
	}
	return down, nil
}

// sources gives each direct owner its own, so that an old ReplicaSet's pods are not held to the new template.
func (d *discoverer) sources(excluded []string) (all []source) {
	for _, ref := range d.SortedWorkloads() {
		w := d.Cache.Workload(ref)
		if w == nil || slices.Contains(excluded, ref.Namespace) {
			continue
		}
		for _, set := range w.Sets {
			pods := slices.DeleteFunc(slices.Clone(set.Pods), func(pod *model.Pod) bool {
				return pod.Terminating || pod.View.Annotations.Has(corev1.MirrorPodAnnotationKey)
			})
			if set.Owner != nil && d.Owners[set.Owner.Ref] != nil {
				all = append(all, source{w, d.Owners[set.Owner.Ref], pods})
				continue
			}
			for _, pod := range pods {
				all = append(all, source{w, nil, []*model.Pod{pod}})
			}
		}
		if len(w.Sets) == 0 && w.Current != nil && d.Owners[w.Current.Ref] != nil {
			all = append(all, source{w, d.Owners[w.Current.Ref], nil})
		}
	}
	return all
}

// sample gives nil for a pod that has gone meanwhile.
func (d *discoverer) sample(ctx context.Context, from source) *Sample {
	w := from.workload
	s := &Sample{Workload: Workload{Namespace: w.Ref.Namespace, Kind: w.Kind, Name: w.Name}, In: &w.Namespace.Namespace}
	t, err := d.tryWithout(ctx, from, Key{})
	switch {
	case err != nil && client.IgnoreNotFound(err) == nil:
		return nil
	case err != nil || t.Sent == nil:
		s.Matched, s.Untried = d.webhooks, "its pod could not be read"
		return s
	}
	delete(t.Sent.Annotations, v1alpha1.AnnotationProbe)
	t.Sent.Spec.ServiceAccountName = cmp.Or(t.Sent.Spec.ServiceAccountName, "default")
	s.Matched = Matching(d.webhooks, s.In, t.Sent, t.Admitted)
	if t.Admitted == nil {
		s.Untried = whyUntried(t.Result)
		return s
	}
	s.Sent, s.Account = cel.NewObject(&t.Sent.ObjectMeta, &t.Sent.Spec), t.Sent.Spec.ServiceAccountName
	if account := d.accounts[client.ObjectKey{Namespace: s.Namespace, Name: s.Account}]; account != nil {
		s.AccountAnnotations = cel.NewPairs(account.Annotations)
	}
	s.Admitted, s.Gained = MarksOf(&t.Admitted.Spec), Gained(&t.Sent.Spec, &t.Admitted.Spec)
	for _, pod := range from.pods {
		const revision = appsv1.ControllerRevisionHashLabelKey
		s.Pods = append(s.Pods, Pod{
			Name: pod.Name, Object: pod.View.Object, Marks: d.marks[pod.UID], Outdated: pod.View.Labels.Get(revision) != s.Sent.Labels.Get(revision),
		})
	}
	s.Without = func(key Key) (Marks, bool) {
		again, err := d.tryWithout(ctx, from, key)
		if err != nil || again.Admitted == nil {
			return nil, false
		}
		return MarksOf(&again.Admitted.Spec), true
	}
	return s
}

// tryWithout makes a dry run of a source's pod, less one label or annotation.
func (d *discoverer) tryWithout(ctx context.Context, from source, key Key) (*cluster.Trial, error) {
	var object client.Object
	if from.owner != nil {
		object, _ = from.owner.DeepCopyObject().(client.Object) // a copy has the same type
	} else {
		var pod corev1.Pod
		if err := d.Client.Get(ctx, client.ObjectKey{Namespace: from.workload.Ref.Namespace, Name: from.pods[0].Name}, &pod); err != nil {
			return nil, err
		}
		pod.Spec.EphemeralContainers = nil // no new pod may have any
		object = &pod
	}
	// The template's maps are the object's.
	switch template := cluster.OwnerOf(object).Template; key.Place {
	case PodAnnotation:
		delete(template.Annotations, key.Name)
	case PodLabel:
		delete(template.Labels, key.Name)
	default:
	}
	return d.Try(ctx, model.CompileRequirements(nil, cel.Scope{}, nil), nil, object, model.ProbeRequest{Workload: from.workload.Ref, Namespace: from.workload.Namespace}), nil
}

// whyUntried does not quote the error, which may repeat the value of an environment variable.
func whyUntried(result model.ProbeResult) string {
	by := apiclient.Refuser(result.Detail)
	switch {
	case result.Outcome == model.Forbidden:
		return "you may not create pods there, which a dry run needs"
	case result.Outcome == model.Outage:
		return cmp.Or(by, "a webhook") + " fails closed and could not be called"
	case result.Outcome == model.Refused && by != "":
		return "the dry run was refused over " + by
	case result.Outcome == model.Refused:
		return "the dry run was refused"
	}
	return "the dry run failed"
}
