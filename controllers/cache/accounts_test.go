package cache_test

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// oneAccount serves a list of one ServiceAccount, and counts the watches that are open.
type oneAccount struct {
	client.WithWatch
	account        corev1.ServiceAccount
	lists, watches atomic.Int32
}

func (c *oneAccount) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	c.lists.Add(1)
	if accounts, ok := list.(*corev1.ServiceAccountList); ok {
		accounts.Items = []corev1.ServiceAccount{c.account}
	}
	return nil
}

func (c *oneAccount) Watch(ctx context.Context, _ client.ObjectList, _ ...client.ListOption) (watch.Interface, error) {
	c.watches.Add(1)
	context.AfterFunc(ctx, func() { c.watches.Add(-1) })
	return watch.NewFake(), nil
}

var _ = Describe("ServiceAccounts", func() {
	const podCreated = 100
	at := func(second int64) metav1.Time { return metav1.NewTime(time.Unix(second, 0)) }
	account := func(created, written int64, owned string) *corev1.ServiceAccount {
		return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "web", CreationTimestamp: at(created), Annotations: map[string]string{"role": "a", "team": "b"},
			ManagedFields: []metav1.ManagedFieldsEntry{{Time: new(at(written)), FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{` + owned + `}}}`)}},
		}}
	}
	var inv *cache.Cache
	BeforeEach(func() {
		inv = cache.New()
		inv.SetNamespace("shop", model.NewNamespace(&corev1.Namespace{}))
	})

	It("are watched only while a requirement reads them", func(ctx context.Context) {
		server := &oneAccount{account: *account(1, 1, "")}
		requirements := cache.NewRequirements(ctx, server, cel.Scope{})
		go (&cache.Accounts{Client: server, Requirements: requirements, Cache: inv}).Run(ctx)
		put := func(generation int64, spec v1alpha1.SidecarRequirementSpec) {
			spec.RequiredAnyOf = []v1alpha1.Mark{{Volume: "token"}}
			requirements.Put(cache.Key{Name: "r"}, &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: "r", Generation: generation}, Spec: spec})
		}
		known := func() map[string]cel.Pairs { return inv.Namespace("shop").Accounts }

		put(1, v1alpha1.SidecarRequirementSpec{When: "true"})
		Consistently(server.lists.Load).Should(BeZero())

		put(2, v1alpha1.SidecarRequirementSpec{ServiceAccountAnnotation: &v1alpha1.AccountOptIn{Key: "role"}})
		Eventually(server.watches.Load).WithTimeout(time.Minute).Should(BeEquivalentTo(1))
		inv.SetNamespace("shop", model.NewNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "b"}}}))
		Expect(known()).To(HaveKey("web"))

		put(3, v1alpha1.SidecarRequirementSpec{When: "true"})
		Eventually(server.watches.Load).WithTimeout(time.Minute).Should(BeZero())
		Eventually(known).WithTimeout(time.Minute).Should(BeNil())
	})

	DescribeTable("tell from a first list whether they asked when a pod was created",
		func(listed *corev1.ServiceAccount, asked bool) {
			inv.SetAccount(client.ObjectKeyFromObject(listed), model.NewAccount(listed))
			inv.KnowAccounts(true)
			then, _ := inv.Namespace("shop").AccountBefore("web", podCreated, "pod", 0)
			Expect(then.Has("role")).To(Equal(asked))
		},
		Entry("annotated before it", account(1, podCreated-1, `"f:role":{}`), true),
		Entry("annotated after it", account(1, podCreated+1, `"f:role":{}`), false),
		Entry("written after it, with other keys", account(1, podCreated+1, `"f:role":{},"f:team":{}`), true),
		Entry("made anew after it", account(podCreated+1, podCreated+1, `"f:role":{},"f:team":{}`), false),
	)
})
