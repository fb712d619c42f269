package scan

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// scanCluster must be able to list pods. Any other refusal costs only what depends on it.
func scanCluster(ctx context.Context, c client.Reader, chosen selection, rules []*cel.Rule, progress *terminal.Progress) (*Result, error) {
	defer progress.Clear()
	l := &lister{
		scanner: newScanner(rules, chosen), client: c, progress: progress,
		namespaces: map[string]*cel.Namespace{}, ending: map[string]bool{}, doubtful: map[string][]asker{},
	}
	for _, step := range []func(context.Context) error{l.listNamespaces, l.listPods, l.listDeployments, l.listOwners, l.lookAgain} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	l.noteUnknownAccounts("you may not list ServiceAccounts")
	return l.result(), nil
}

// lister feeds a scanner from a cluster.
type lister struct {
	*scanner
	client     client.Reader
	progress   *terminal.Progress
	namespaces map[string]*cel.Namespace
	// ending has the namespaces that are being deleted, and take no new pod.
	ending  map[string]bool
	account accountOf
	// doubtful has, by namespace, the owners that seem to lack pods. The last was read at doubtedAt.
	doubtful  map[string][]asker
	doubtedAt time.Time
}

func (l *lister) addNamespace(meta *metav1.ObjectMeta) {
	l.met[meta.Name] = true
	l.namespaces[meta.Name], l.ending[meta.Name] = storedNamespace(meta), meta.DeletionTimestamp != nil
}

func (l *lister) listNamespaces(ctx context.Context) error {
	l.progress.Showf("Reading namespaces")
	var only []client.ListOption
	if l.namespace != "" {
		only = append(only, client.MatchingFields{metav1.ObjectNameField: l.namespace})
	}
	err := apiclient.Each(ctx, l.client, &corev1.NamespaceList{}, func(ns *corev1.Namespace) { l.addNamespace(&ns.ObjectMeta) }, only...)
	if apierrors.IsForbidden(err) && l.namespace != "" {
		// A role within a namespace can grant this, but never a list.
		var ns corev1.Namespace
		err = l.client.Get(ctx, client.ObjectKey{Name: l.namespace}, &ns)
		if err == nil {
			l.addNamespace(&ns.ObjectMeta)
		}
	}
	switch {
	case apierrors.IsForbidden(err):
		l.notes = append(l.notes, "You may not list namespaces.")
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("listing namespaces: %w", err)
	case l.namespace != "" && len(l.namespaces) == 0:
		return fmt.Errorf("there is no namespace %q", l.namespace)
	}
	return nil
}

func (l *lister) listPods(ctx context.Context) (err error) {
	if !l.judges(v1alpha1.TargetPod) {
		return nil
	}
	if l.account, err = l.listAccounts(ctx); err != nil {
		return err
	}
	err = apiclient.Each(ctx, l.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		l.takeCensus(pod)
		l.count(l.judgePod(pod, l.namespaces[pod.Namespace], l.account(pod.Namespace, pod.Spec.ServiceAccountName)))
		l.progress.Showf("Scanning pods: %d", l.pods)
	}, client.InNamespace(l.namespace))
	if apierrors.IsForbidden(err) && l.namespace == "" {
		return fmt.Errorf("listing pods: %w; to scan one namespace, pass -n", err)
	} else if err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	return nil
}

func (l *lister) listDeployments(ctx context.Context) error {
	if !l.judges(v1alpha1.TargetDeployment) {
		return nil
	}
	err := apiclient.Each(ctx, l.client, &appsv1.DeploymentList{}, func(d *appsv1.Deployment) {
		l.count(l.judgeDeployment(d, l.namespaces[d.Namespace]))
		l.progress.Showf("Scanning Deployments: %d", l.deployments)
	}, client.InNamespace(l.namespace))
	if apierrors.IsForbidden(err) {
		l.noteUnchecked(v1alpha1.TargetDeployment, "you may not list Deployments")
		l.gap = errors.New("not every requirement was checked, since you may not list Deployments")
	} else if err != nil {
		return fmt.Errorf("listing Deployments: %w", err)
	}
	return nil
}

func (s *scanner) noteUnchecked(target v1alpha1.Target, cause string) {
	var names []string
	for _, rule := range s.rules[target] {
		names = append(names, rule.Name())
	}
	s.notes = append(s.notes, fmt.Sprintf("Not checked, since %s: %s.", cause, text.Some(names, 10)))
}
