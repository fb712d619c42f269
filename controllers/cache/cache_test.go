package cache_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestCache(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "cache")
}

var _ = Describe("The cache", func() {
	meta := func(name string, owner ...string) metav1.ObjectMeta {
		m := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
		if len(owner) > 0 {
			m.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: owner[0], Name: owner[1], UID: types.UID(owner[1]), Controller: new(true)}}
		}
		return m
	}
	web := model.Ref{GroupKind: model.KindDeployment, Namespace: "shop", Name: "web"}
	setOwner := func(c *cache.Cache, owner *model.Owner) { c.SetOwner(owner.Ref, owner) }
	arrivals := []func(*cache.Cache){
		func(c *cache.Cache) { c.SetNamespace("shop", model.NewNamespace(&corev1.Namespace{})) },
		func(c *cache.Cache) {
			setOwner(c, model.NewDeployment(&appsv1.Deployment{ObjectMeta: meta("web")}))
		},
		func(c *cache.Cache) {
			setOwner(c, model.NewReplicaSet(&appsv1.ReplicaSet{ObjectMeta: meta("web-1", "Deployment", "web")}))
		},
		func(c *cache.Cache) {
			for i := range 2 {
				pod := &corev1.Pod{ObjectMeta: meta(fmt.Sprint("pod-", i), "ReplicaSet", "web-1")}
				c.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
			}
		},
	}

	It("announces a whole workload whichever of its parts comes last, with one view for like replicas", func(ctx context.Context) {
		for last := range arrivals {
			var heard []model.Ref
			c := cache.New()
			c.WorkloadChanged.Subscribe(ctx, func(ref model.Ref) { heard = append(heard, ref) })
			for i := range arrivals {
				heard = nil
				arrivals[(last+1+i)%len(arrivals)](c)
			}
			Expect(heard).To(ContainElement(web))
			pods := c.Workload(web).Sets[0].Pods
			Expect(pods).To(HaveLen(2))
			Expect(pods[0].View).To(BeIdenticalTo(pods[1].View))
		}
	})

	It("takes a foreign owner's next pod from the ReplicaSet that serves, after a rollback too", func() {
		c := cache.New()
		arrivals[0](c)
		for age, replicas := range []int32{0, 2, 0} {
			set := &appsv1.ReplicaSet{ObjectMeta: meta(fmt.Sprint("web-", age), "Rollout", "web"), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}
			set.CreationTimestamp = metav1.Unix(int64(100-age), 0)
			setOwner(c, model.NewReplicaSet(set))
		}
		Expect(c.Workload(c.Workloads()[0]).Current.Name).To(Equal("web-1"))
	})

	It("remembers when a node lost a taint", func() {
		c := cache.New()
		cordoned := &model.Node{Taints: []corev1.Taint{{Key: corev1.TaintNodeUnschedulable}}}
		c.SetNode("a", &model.Node{})
		c.SetNode("a", cordoned)
		Expect(c.Nodes()["a"].Opened).To(BeZero())
		uncordoned := time.Now().Unix()
		c.SetNode("a", &model.Node{})
		c.SetNode("a", &model.Node{Ready: true})
		Expect(c.Nodes()["a"].Opened).To(BeNumerically(">=", uncordoned))
	})

	It("leaves a snapshot's nodes as they were", func() {
		c := cache.New()
		for _, arrive := range arrivals {
			arrive(c)
		}
		c.SetNode("a", &model.Node{Unreachable: true})
		before := c.Workload(web)
		c.SetNode("a", nil)
		c.SetNode("b", &model.Node{Unreachable: true})
		Expect(before.Nodes).To(And(HaveLen(1), HaveKey("a")))
		Expect(c.Workload(web).Nodes).To(And(HaveLen(1), HaveKey("b")))
	})

	It("does not give a deleted workload's pods to its namesake", func() {
		c := cache.New()
		for _, arrive := range arrivals {
			arrive(c)
		}
		namesake := &appsv1.Deployment{ObjectMeta: meta("web")}
		namesake.UID = "another"
		setOwner(c, model.NewDeployment(namesake))
		Expect(c.Workload(web).Sets).To(BeEmpty())
	})
})
