package consul_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

const (
	readNodes = `node_prefix "" { policy = "read" } `
	readRules = readNodes + `service_prefix "" { policy = "read" } `
	// writeRules are those of docs/consul.md.
	writeRules = readNodes + `service_prefix "" { policy = "write" }`
)

func synthetic(name, cluster string) node {
	n := node{name + "-virtual", "192.0.2.1", map[string]string{"synthetic-node": "true"}}
	if cluster != "" {
		n.NodeMeta["cluster"] = cluster
	}
	return n
}

func entryFor(namespace, pod, uid string) service {
	return service{ID: pod + "-web", Service: "web", Address: "10.0.0.1", Port: 80, Meta: map[string]string{
		"pod-name": pod, "k8s-namespace": namespace, "pod-uid": uid, "k8s-service-name": "web",
		"managed-by": "consul-k8s-endpoints-controller", "synthetic-node": "true",
	}}
}

func proxyOf(s service) service {
	s.Proxy = map[string]string{"DestinationServiceName": s.Service, "DestinationServiceID": s.ID}
	s.ID, s.Service, s.Kind = s.ID+"-sidecar-proxy", s.Service+"-sidecar-proxy", "connect-proxy"
	return s
}

// orphan has the documented keys. It is declared apart from the product's type, so that a change to that fails a test.
type orphan struct {
	Node      string `json:"node"`
	ServiceID string `json:"serviceID"`
	Proven    bool   `json:"proven"`
	Removed   bool   `json:"removed"`
}

func parse(stdout string) []orphan {
	GinkgoHelper()
	var out struct {
		Orphans []orphan `json:"orphans"`
	}
	Expect(json.Unmarshal([]byte(stdout), &out)).To(Succeed())
	return out.Orphans
}

func with(token string) command.Runner { return consul.askedWith(token) }

func (s *server) askedWith(token string) command.Runner {
	return command.Runner{Env: []string{"KUBECONFIG=" + kubeconfig, "CONSUL_HTTP_ADDR=" + s.url, "CONSUL_HTTP_TOKEN=" + token}}
}

func orphans(flags ...string) []string { return append([]string{"orphans", "consul"}, flags...) }

var _ = Describe("orphans consul", func() {
	const east = "--node-meta=cluster=east"
	var ns *Namespace
	var writer command.Runner

	remove := func(ctx context.Context, pod *corev1.Pod) {
		Expect(client.IgnoreNotFound(env.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)))).To(Succeed())
	}
	// run starts a pod in the mesh, with its two entries.
	run := func(ctx context.Context, name, nodeName string) *corev1.Pod {
		pod := ns.Pod(name, Annotated("consul.hashicorp.com/connect-inject-status", "injected"))
		pod.Spec.NodeName = nodeName
		env.Create(ctx, pod)
		DeferCleanup(remove, pod)
		pod.Status.Phase = corev1.PodRunning
		Expect(env.Client.Status().Update(ctx, pod)).To(Succeed())
		entry := entryFor(ns.Name, name, string(pod.UID))
		consul.register(ctx, synthetic(nodeName, "east"), entry)
		consul.register(ctx, synthetic(nodeName, "east"), proxyOf(entry))
		return pod
	}
	BeforeEach(func(ctx context.Context) {
		ns, writer = env.Namespace(ctx), with(consul.token(ctx, writeRules))
		run(ctx, "live", "kept")
	})

	It("removes a lost node's entries, and leaves live, foreign and unproven ones", func(ctx context.Context) {
		lost, draining := run(ctx, "lost", "lost"), run(ctx, "draining", "kept")
		Expect(writer.Exits(ctx, 0, orphans()...)).To(ContainSubstring("Entries checked: 6. Orphans: 0."))

		remove(ctx, lost)
		Expect(env.Client.Delete(ctx, draining, client.GracePeriodSeconds(600))).To(Succeed())
		consul.register(ctx, synthetic("west", "west"), entryFor(ns.Name, "foreign", "1"))
		consul.register(ctx, synthetic("old", ""), entryFor(ns.Name, "unproven", "2"))
		gateway := entryFor(ns.Name, "gateway", "")
		gateway.Meta["external-source"] = "consul-api-gateway"
		consul.register(ctx, synthetic("lost", "east"), gateway)
		before := consul.passing(ctx)

		By("only listing, with the sample's arguments")
		var sample batchv1.CronJob
		Expect(env.Client.Get(ctx, client.ObjectKey{Namespace: "sidecarguard-system", Name: "consul-orphans"}, &sample)).To(Succeed())
		table := writer.Exits(ctx, 1, sample.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Args...)
		GinkgoWriter.Print(table)
		Expect(table).To(MatchRegexp(`lost-virtual +lost-web +\S+/lost +proven: the pod is gone`))
		Expect(consul.passing(ctx)).To(Equal(before))

		By("removing nothing without proof")
		Expect(parse(writer.Exits(ctx, 1, orphans("--remove", "-o", "json")...))).To(And(HaveLen(4), HaveEach(HaveField("Proven", false))))
		Expect(consul.passing(ctx)).To(Equal(before))

		By("removing what is proven")
		Expect(parse(writer.Exits(ctx, 1, orphans(east, "--remove", "-o", "json")...))).To(Equal([]orphan{
			{"lost-virtual", "lost-web", true, true}, {"lost-virtual", "lost-web-sidecar-proxy", true, true}, {"old-virtual", "unproven-web", false, false},
		}))
		kept := []string{"draining-web", "draining-web-sidecar-proxy", "foreign-web", "gateway-web", "live-web", "live-web-sidecar-proxy"}
		Expect(consul.passing(ctx)).To(Equal(slices.Concat(kept, []string{"unproven-web"})))

		By("taking the user's word for a node")
		Expect(writer.Exits(ctx, 0, orphans(east, "--consul-node", "old-virtual", "--remove")...)).To(ContainSubstring("Removed: 1."))
		Expect(consul.passing(ctx)).To(Equal(kept))
	})

	It("proves an entry by a node of the same name and address, where a pod's name was reused", func(ctx context.Context) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}}
		env.CreateForSpec(ctx, node)
		earlier := entryFor(ns.Name, "live", "an earlier UID")
		earlier.ID = "live-admin"
		consul.register(ctx, synthetic("kept", "east"), earlier)
		Expect(parse(writer.Exits(ctx, 0, orphans("--remove", "-o", "json")...))).To(Equal([]orphan{{"kept-virtual", "live-admin", true, true}}))
		Expect(consul.passing(ctx)).To(ConsistOf("live-web", "live-web-sidecar-proxy"))
	})

	It("only reports what a live agent would register again", func(ctx context.Context) {
		entry := entryFor(ns.Name, "agents", "")
		consul.call(ctx, http.MethodPut, "/v1/agent/service/register", struct {
			ID, Name string
			Meta     map[string]string
		}{entry.ID, entry.Service, entry.Meta}, nil)
		DeferCleanup(func(ctx context.Context) {
			consul.call(ctx, http.MethodPut, "/v1/agent/service/deregister/"+entry.ID, nil, nil)
			Eventually(ctx, consul.passing).ShouldNot(ContainElement(entry.ID))
		})
		Eventually(ctx, consul.passing).Should(ContainElement(entry.ID))
		consul.register(ctx, node{Node: "dead-agent", Address: "192.0.2.2"}, entryFor(ns.Name, "left", ""))

		Expect(parse(writer.Exits(ctx, 1, orphans("--consul-node", serverNode+",dead-agent", "--remove", "-o", "json")...))).To(Equal([]orphan{
			{"dead-agent", "left-web", true, true}, {serverNode, entry.ID, true, false},
		}))
	})

	It("removes nothing with the wrong kubeconfig, or when pods cannot be read", func(ctx context.Context) {
		before := consul.passing(ctx)
		everything := orphans(east, "--consul-node", "kept-virtual", "--remove")
		other := NewEnv(ctx, cluster.Options{NoControllerManager: true, NoKubelet: true, NoAudit: true})
		Expect(writer.Exits(ctx, 1, append(everything, "--kubeconfig", other.Kubeconfig)...)).To(ContainSubstring("the kubeconfig may be the wrong one"))

		By("also where that cluster shares the datacenter")
		pod := other.Namespace(ctx).Pod("theirs")
		other.Create(ctx, pod)
		consul.register(ctx, synthetic("west", "west"), entryFor(pod.Namespace, pod.Name, string(pod.UID)))
		Expect(writer.Exits(ctx, 1, append(everything, "--kubeconfig", other.Kubeconfig)...)).To(ContainSubstring("does not describe this cluster"))

		Expect(writer.Fails(ctx, append(everything, "--kubeconfig", env.Kubeconfig, "--as", "nobody")...)).To(ContainSubstring("listing pods"))
		Expect(consul.passing(ctx)).To(Equal(append(before, "theirs-web")))
	})

	It("never reads as clean with a weak token", func(ctx context.Context) {
		hidden := entryFor(ns.Name, "gone", "1")
		hidden.Service = "hidden"
		consul.register(ctx, synthetic("lost", "east"), hidden)
		for _, c := range []struct{ token, want string }{
			{"", "sees no node"},
			{"00000000-0000-4000-8000-000000000000", "403 Forbidden"},
			{consul.token(ctx, `service_prefix "" { policy = "write" }`), "sees no node"},
			{consul.token(ctx, readNodes), "cannot see the whole catalog"},
			{consul.token(ctx, readNodes+`service_prefix "web" { policy = "write" }`), "cannot see the whole catalog"},
			{consul.token(ctx, `node_prefix "kept" { policy = "read" } service_prefix "" { policy = "write" }`), "cannot see the whole catalog"},
			{consul.token(ctx, readRules+`node_prefix "kept" { policy = "deny" } service "hidden" { policy = "deny" }`), "no entry was seen for 1 running pod"},
			{consul.token(ctx, readRules), "the token needs service:write"},
		} {
			Expect(with(c.token).Run(ctx, orphans(east, "--remove")...)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring(c.want))))
		}
		Expect(with(consul.token(ctx, readRules)).Exits(ctx, 1, orphans(east)...)).To(ContainSubstring("gone-web"))
	})

	// fill gives a further server the live pod's entry, and an orphan.
	fill := func(ctx context.Context, s *server) {
		var live corev1.Pod
		Expect(env.Client.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: "live"}, &live)).To(Succeed())
		s.register(ctx, synthetic("kept", "east"), entryFor(ns.Name, live.Name, string(live.UID)))
		s.register(ctx, synthetic("lost", "east"), entryFor(ns.Name, "gone", "1"))
	}
	withoutACLs := func(ctx context.Context) *server { return startAgent(ctx, env, serverNode, "", "-dev") }

	DescribeTable("reports and removes where Consul hides nothing",
		func(ctx context.Context, start func(context.Context) *server, token string) {
			open := start(ctx)
			fill(ctx, open)
			user := open.askedWith(token)
			Expect(user.Exits(ctx, 1, orphans(east)...)).To(And(ContainSubstring("Entries checked: 2. Orphans: 1. Removed: 0."), Not(ContainSubstring("incomplete"))))
			Expect(open.passing(ctx)).To(ConsistOf("gone-web", "live-web"))
			Expect(parse(user.Exits(ctx, 0, orphans(east, "--remove", "-o", "json")...))).To(Equal([]orphan{{"lost-virtual", "gone-web", true, true}}))
			Expect(open.passing(ctx)).To(ConsistOf("live-web"))
			Expect(user.Exits(ctx, 0, orphans()...)).To(ContainSubstring("Entries checked: 1. Orphans: 0."))
		},
		Entry("with ACLs off, and no token", withoutACLs, ""),
		Entry("with ACLs off, and a token", withoutACLs, "00000000-0000-4000-8000-000000000000"),
		Entry("with ACLs that allow by default, and no token", func(ctx context.Context) *server { return startWithACLs(ctx, env, "allow") }, ""),
	)

	It("blames no token for another datacenter with ACLs off", func(ctx context.Context) {
		Expect(withoutACLs(ctx).askedWith("").Exits(ctx, 2, orphans()...)).To(And(ContainSubstring("may be another datacenter"), Not(ContainSubstring("token"))))
	})

	It("does not take an agent's word that ACLs are off", func(ctx context.Context) {
		strict := startWithACLs(ctx, env, "deny")
		fill(ctx, strict)
		agent := startAgent(ctx, env, "client", strict.rootToken, "-data-dir", GinkgoT().TempDir(), "-join", strict.gossip)
		weak := strict.token(ctx, `node_prefix "kept" { policy = "read" } service_prefix "" { policy = "write" }`)
		Expect(agent.askedWith(weak).Exits(ctx, 2, orphans(east, "--remove")...)).To(And(ContainSubstring("Orphans: 0."), ContainSubstring("its servers have them on")))
	})

	It("does not take a proxy's 401 for ACLs that are off", func(ctx context.Context) {
		open := withoutACLs(ctx)
		fill(ctx, open)
		routes := http.NewServeMux()
		routes.Handle("/", httputil.NewSingleHostReverseProxy(shell.Must(url.Parse(open.url))))
		routes.HandleFunc("/v1/internal/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Unauthorized", http.StatusUnauthorized) })
		proxy := httptest.NewServer(routes)
		DeferCleanup(proxy.Close)
		Expect(with("").Fails(ctx, orphans(east, "--remove", "--address", proxy.URL)...)).To(ContainSubstring("401 Unauthorized"))
		Expect(open.passing(ctx)).To(ContainElement("gone-web"))
	})

	It("says so when Consul does not answer", func(ctx context.Context) {
		closed, err := env.ReserveAddress()
		Expect(err).NotTo(HaveOccurred())
		Expect(writer.Fails(ctx, orphans("--address", closed)...)).To(ContainSubstring("connection refused"))
	})
})
