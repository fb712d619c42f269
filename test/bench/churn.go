package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/bench/internal/fleet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// churn disturbs the fleet's Deployments from first up to end, until the context
// ends. By turns a pod is replaced, and one loses its readiness and regains it.
func churn(ctx context.Context, c *cluster.Cluster, first, end, perSecond int, changes *atomic.Int64) error {
	ticker := time.NewTicker(time.Second / time.Duration(perSecond))
	defer ticker.Stop()
	for turn := 0; ; turn++ {
		<-ticker.C
		disturb := replacePod
		if turn%2 == 0 {
			disturb = flapPod
		}
		err := disturb(ctx, c, first+rand.IntN(end-first))
		if ctx.Err() != nil {
			return nil // the measurement is over
		} else if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("churning: %w", err)
		}
		changes.Add(1)
	}
}

func replacePod(ctx context.Context, c *cluster.Cluster, app int) error {
	pod, err := anyPod(ctx, c, app)
	if err != nil {
		return err
	}
	return c.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))
}

func flapPod(ctx context.Context, c *cluster.Cluster, app int) error {
	pod, err := anyPod(ctx, c, app)
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue} {
		if err == nil {
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","status":%q,"lastTransitionTime":%q}]}}`, ready, time.Now().Format(time.RFC3339))
			err = c.Client.Status().Patch(ctx, pod, client.RawPatch(types.StrategicMergePatchType, patch))
		}
	}
	return err
}

func anyPod(ctx context.Context, c *cluster.Cluster, app int) (*corev1.Pod, error) {
	namespace, name := fleet.Name(app)
	var pods corev1.PodList
	if err := c.Client.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabels{fleet.AppLabel: name}); err != nil {
		return nil, err
	}
	if len(pods.Items) == 0 {
		return nil, fmt.Errorf("%s/%s has no pods", namespace, name)
	}
	return &pods.Items[rand.IntN(len(pods.Items))], nil
}
