package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/etcd"
)

// Age makes a namespace's running pods older, also by what the controller has seen of them.
func (c *Cluster) Age(ctx context.Context, namespace string, by time.Duration) error {
	return errors.Join(c.agePods(ctx, namespace, by), c.ageReplacements(ctx, namespace, by))
}

func (c *Cluster) ageReplacements(ctx context.Context, namespace string, by time.Duration) error {
	var reports v1alpha1.SidecarReportList
	if err := c.Client.List(ctx, &reports, client.InNamespace(namespace)); err != nil {
		return err
	}
	// Each report that is aged lets pods go, whose replacements have not been ready for that long.
	seen := map[types.UID]bool{}
	for i := range reports.Items {
		for _, r := range reports.Items[i].Status.Healing.Replacements {
			seen[r.UID] = r.SeenReadyAt != nil
		}
	}
	for i := range reports.Items {
		err := retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 10 * time.Millisecond}, func() error {
			var report v1alpha1.SidecarReport
			if err := c.Client.Get(ctx, client.ObjectKeyFromObject(&reports.Items[i]), &report); err != nil {
				return err
			}
			for _, r := range report.Status.Healing.Replacements {
				if seen[r.UID] && r.SeenReadyAt != nil {
					r.SeenReadyAt.Time = r.SeenReadyAt.Add(-by)
				}
			}
			return c.Client.Update(ctx, &report)
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// agePods writes to etcd, since no API changes a creation time.
func (c *Cluster) agePods(ctx context.Context, namespace string, by time.Duration) error {
	pods := c.Clientset.CoreV1().Pods(namespace)
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	if err != nil {
		return err
	}
	for i := range list.Items {
		err := retry.OnError(retry.DefaultBackoff, func(err error) bool { return errors.Is(err, etcd.ErrChanged) }, func() error {
			pod, err := pods.Get(ctx, list.Items[i].Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			age(pod, by)
			entry, err := etcd.Encode("pods", pod)
			if err != nil {
				return err
			}
			return etcd.Write(ctx, c.etcdURL, entry)
		})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func age(pod *corev1.Pod, by time.Duration) {
	back := func(t *metav1.Time) {
		if !t.IsZero() {
			t.Time = t.Add(-by)
		}
	}
	status := &pod.Status
	back(&pod.CreationTimestamp)
	back(status.StartTime)
	for i := range status.Conditions {
		back(&status.Conditions[i].LastTransitionTime)
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if running := c.State.Running; running != nil {
			back(&running.StartedAt)
		}
		if last := c.LastTerminationState.Terminated; last != nil {
			back(&last.StartedAt)
			back(&last.FinishedAt)
		}
	}
}
