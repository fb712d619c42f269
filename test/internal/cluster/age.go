package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/etcd"
)

// Age moves every time in a namespace's running pods back. It writes to etcd, since no API changes a creation time.
func (c *Cluster) Age(ctx context.Context, namespace string, by time.Duration) error {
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
