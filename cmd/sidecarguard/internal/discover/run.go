// Package discover works out, from dry runs, what each mutating webhook adds to pods, which running pods
// lack it, and a requirement that would report them. It shows the names of environment variables but no value.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Options say where to look.
type Options struct {
	Client client.Client
	// Namespace is empty for all but the Excluded.
	Namespace string
	Excluded  []string
	// ExcludedGiven tells that the user chose them, so that a suggested command must repeat them.
	ExcludedGiven bool
	Presets       []*cel.Rule
	// Draft asks for requirements, which take further dry runs.
	Draft    bool
	Progress *terminal.Progress
}

// flags make another command look at the same namespaces.
func (o Options) flags() (words []string) {
	if o.Namespace != "" {
		words = []string{"-n", o.Namespace}
	}
	if o.ExcludedGiven {
		words = append(words, "--exclude-namespaces="+strings.Join(o.Excluded, ","))
	}
	return words
}

// discoverer is one call of Run.
type discoverer struct {
	*cluster.Snapshot
	runner   *dryrun.Runner
	webhooks []*cluster.Webhook
	marks    map[types.UID]Marks
	accounts map[client.ObjectKey]*corev1.ServiceAccount
}

// podGroup is a template, or a pod that has none, with the pods that are compared with its dry run.
type podGroup struct {
	workload *model.Workload
	// owner is empty for a pod that has no template.
	owner cluster.Packed
	pods  []*model.Pod
}

// Run tries each workload's next pod in a dry run, and compares it with the pods that run. It changes nothing.
func Run(ctx context.Context, options Options) (*Result, error) {
	d, err := read(ctx, options)
	if err != nil {
		return nil, err
	}
	groups := d.podGroups(options.Excluded)
	samples := make([]*Sample, len(groups))
	d.InParallel(ctx, "Probing", len(groups), func(i int) { samples[i] = d.sample(ctx, groups[i]) })
	r := analyze(d.webhooks, slices.DeleteFunc(samples, func(s *Sample) bool { return s == nil }), options.Presets)
	r.notes, r.gap, r.flags = d.Notes, d.Gap, options.flags()
	r.excluded = cluster.ExcludedByFlag(options.Excluded, d.HasNamespace)
	if r.down, err = d.down(ctx, r.Findings); err != nil {
		return nil, err
	}
	if options.Draft {
		d.Progress.Showf("Finding out how pods ask")
		r.drafts = r.makeDrafts(options.Namespace)
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return r, nil
}

// read reads all that is needed before the first dry run.
func read(ctx context.Context, options Options) (_ *discoverer, err error) {
	if slices.Contains(options.Excluded, options.Namespace) {
		return nil, fmt.Errorf("namespace %s is excluded; to look at it, pass --exclude-namespaces without it", options.Namespace)
	}
	d := &discoverer{Snapshot: cluster.NewSnapshot(options.Client, options.Namespace, options.Progress), marks: map[types.UID]Marks{}, accounts: map[client.ObjectKey]*corev1.ServiceAccount{}}
	d.runner = d.Runner(model.CompileRequirements(nil, cel.Scope{}, nil))
	if d.webhooks, err = cluster.PodWebhooks(ctx, d.Client, options.Presets); err != nil {
		return nil, err
	}
	if err := d.Load(ctx, func(pod *corev1.Pod) { d.marks[pod.UID] = marksOf(&pod.Spec) }); err != nil {
		return nil, err
	}
	byAccount := func(w *cluster.Webhook) bool {
		return slices.ContainsFunc(named(options.Presets, w.Presets), readsAccounts)
	}
	if options.Draft || slices.ContainsFunc(d.webhooks, byAccount) {
		err = d.NoteForbidden(d.ListAccounts(ctx, d.accounts, d.Namespace), "ServiceAccounts", "no pod is seen to ask by an account's annotation")
	}
	return d, err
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

// podGroups gives each direct owner its own, so that an old ReplicaSet's pods are not held to the new template.
func (d *discoverer) podGroups(excluded []string) (all []podGroup) {
	for w := range d.Workloads(func(namespace string) bool { return slices.Contains(excluded, namespace) }) {
		for _, set := range w.Sets {
			pods := slices.DeleteFunc(slices.Clone(set.Pods), func(pod *model.Pod) bool {
				return pod.Terminating || pod.View.Annotations.Has(corev1.MirrorPodAnnotationKey)
			})
			if set.Owner != nil && !d.Owners[set.Owner.Ref].Empty() {
				all = append(all, podGroup{w, d.Owners[set.Owner.Ref], pods})
				continue
			}
			for _, pod := range pods {
				all = append(all, podGroup{w, cluster.Packed{}, []*model.Pod{pod}})
			}
		}
		if len(w.Sets) == 0 && w.Current != nil && !d.Owners[w.Current.Ref].Empty() {
			all = append(all, podGroup{w, d.Owners[w.Current.Ref], nil})
		}
	}
	return all
}

// sample gives nil for a pod that has gone meanwhile.
func (d *discoverer) sample(ctx context.Context, group podGroup) *Sample {
	w := group.workload
	s := &Sample{Workload: Workload{Namespace: w.Ref.Namespace, Kind: w.Kind, Name: w.Name}, In: &w.Namespace.Namespace}
	probe, err := d.tryWithout(ctx, group, Key{})
	switch {
	case err != nil && client.IgnoreNotFound(err) == nil:
		return nil
	case err != nil || probe.Sent == nil:
		s.Matched, s.Untried = d.webhooks, "its pod could not be read"
		return s
	}
	probe.Sent.Spec.ServiceAccountName = model.ServiceAccountOf(&probe.Sent.Spec)
	s.Matched = matching(d.webhooks, s.In, probe.Sent, probe.Admitted)
	if probe.Admitted == nil {
		s.Untried = whyUntried(probe.Result)
		return s
	}
	s.Sent, s.Account = cel.NewObject(&probe.Sent.ObjectMeta, &probe.Sent.Spec), probe.Sent.Spec.ServiceAccountName
	if account := d.accounts[client.ObjectKey{Namespace: s.Namespace, Name: s.Account}]; account != nil {
		s.AccountRead, s.AccountAnnotations = true, cel.NewPairs(account.Annotations)
	}
	s.Admitted, s.Gained = marksOf(&probe.Admitted.Spec), gainedBy(&probe.Sent.Spec, &probe.Admitted.Spec)
	s.OwnMounts = ownMounts(&probe.Admitted.Spec, s.Gained)
	for _, pod := range group.pods {
		const revision = appsv1.ControllerRevisionHashLabelKey
		s.Pods = append(s.Pods, Pod{
			Name: pod.Name, Object: pod.View.Object, Marks: d.marks[pod.UID], Outdated: pod.View.Labels.Get(revision) != s.Sent.Labels.Get(revision),
		})
	}
	s.Without = func(key Key) (Marks, bool) {
		again, err := d.tryWithout(ctx, group, key)
		if err != nil || again.Admitted == nil {
			return nil, false
		}
		return marksOf(&again.Admitted.Spec), true
	}
	return s
}

// tryWithout makes a dry run of a group's next pod, less one label or annotation.
func (d *discoverer) tryWithout(ctx context.Context, group podGroup, key Key) (*dryrun.Probe, error) {
	object := group.owner.Unpack()
	if object == nil {
		var pod corev1.Pod
		if err := d.Client.Get(ctx, client.ObjectKey{Namespace: group.workload.Ref.Namespace, Name: group.pods[0].Name}, &pod); err != nil {
			return nil, err
		}
		pod.Spec.EphemeralContainers = nil // no new pod may have any
		object = &pod
	}
	meta, _ := cluster.PodParts(object)
	switch key.Place {
	case podAnnotation:
		delete(meta.Annotations, key.Name)
	case podLabel:
		delete(meta.Labels, key.Name)
	default:
	}
	return cluster.Try(ctx, d.runner, model.ProbeRequest{Workload: group.workload.Ref, Namespace: group.workload.Namespace}, object), nil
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
