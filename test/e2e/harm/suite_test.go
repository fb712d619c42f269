// Package harm_test shows that healing does little harm where its evidence is wrong, in the cases that need a
// cluster to themselves: the limit across requirements, and the real scheduler.
package harm_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestHarm(t *testing.T) { Run(t, "harm") }

var (
	env  = NewSuite(cluster.Options{Install: true})
	auto = Mode(v1alpha1.ModeAuto)
)

var _ = BeforeEach(env.EnsureController)

// fleet creates Deployments app-0 and so on, and returns their names once their pods are ready.
func fleet(ctx context.Context, ns *Namespace, workloads, replicas int, changes ...func(*appsv1.Deployment)) (names []string) {
	GinkgoHelper()
	for i := range workloads {
		deployment := ns.Deployment(fmt.Sprint("app-", i), int32(replicas))
		for _, change := range changes {
			change(deployment)
		}
		env.Create(ctx, deployment)
		names = append(names, deployment.Name)
	}
	for _, name := range names {
		ns.AwaitPods(ctx, name, replicas)
	}
	return names
}

func deadline(seconds int32) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) { d.Spec.ProgressDeadlineSeconds = &seconds }
}

// reportsIn returns a function for Eventually that lists the reports of namespaces.
func reportsIn(namespaces ...*Namespace) func(context.Context) []*v1alpha1.SidecarReport {
	return func(ctx context.Context) (reports []*v1alpha1.SidecarReport) {
		GinkgoHelper()
		for _, ns := range namespaces {
			var list v1alpha1.SidecarReportList
			Expect(env.Client.List(ctx, &list, client.InNamespace(ns.Name))).To(Succeed())
			for i := range list.Items {
				reports = append(reports, &list.Items[i])
			}
		}
		return reports
	}
}
