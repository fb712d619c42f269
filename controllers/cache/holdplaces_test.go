package cache_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var _ = Describe("The places of holds", func() {
	var c *cache.Cache
	held := metav1.ObjectMeta{Name: "held", Annotations: map[string]string{v1alpha1.AnnotationDoNotHeal: "true"}}
	namespaces := v1alpha1.HoldPlace{APIVersion: "v1", Kind: "Namespace"}
	put := func(namespace string, meta metav1.ObjectMeta) {
		c.SetPod(cache.Key{Namespace: namespace, Name: meta.Name}, model.NewPod(&corev1.Pod{ObjectMeta: meta}))
	}
	grow := func() {
		for i := range 1000 {
			put("crowd", metav1.ObjectMeta{Name: fmt.Sprint(i)})
		}
	}
	BeforeEach(func() { c = cache.New() })

	It("are named only in a large cluster, and stay as long as their namespace", func(ctx SpecContext) {
		c.SetNamespace("shop", model.NewNamespace(&corev1.Namespace{}))
		put("shop", held)
		Expect(c.HoldPlaces()).To(BeNil())
		grow()
		want := []v1alpha1.HoldPlace{namespaces, {APIVersion: "v1", Kind: "Pod", Namespace: "shop"}}
		Expect(c.HoldPlaces()).To(Equal(want))

		changes := 0
		c.HoldPlacesChanged.Subscribe(ctx, func(struct{}) { changes++ })
		c.SetPod(cache.Key{Namespace: "shop", Name: held.Name}, nil)
		put("shop", held)
		c.SetPod(cache.Key{Namespace: "shop", Name: held.Name}, nil)
		Expect(c.HoldPlaces()).To(Equal(want))
		Expect(changes).To(BeZero())
		c.SetNamespace("shop", nil)
		Expect(c.HoldPlaces()).To(Equal(want[:1]))
		Expect(changes).To(Equal(1))
	})

	It("include the kinds of owners that are not watched", func() {
		grow()
		put("shop", metav1.ObjectMeta{Name: "kafka-0", OwnerReferences: []metav1.OwnerReference{{APIVersion: "example.com/v2", Kind: "Kafka", Name: "kafka", Controller: new(true)}}})
		Expect(c.HoldPlaces()).To(ConsistOf(namespaces, v1alpha1.HoldPlace{APIVersion: "example.com/v2", Kind: "Kafka"}))
	})

	It("are not named once one has been left out, even if others go", func() {
		grow()
		for i := range 70 {
			put(fmt.Sprint("team-", i), held)
		}
		for i := range 30 {
			c.SetPod(cache.Key{Namespace: fmt.Sprint("team-", i), Name: held.Name}, nil)
		}
		Expect(c.HoldPlaces()).To(BeNil())
	})
})
