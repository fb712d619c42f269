package coldstart

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// scene is who waits for whom. What is not known is a doubt: a finding that each simulation either fears or does not.
type scene struct {
	*Cluster
	guard Guard

	// hooks are in the order of their calls.
	hooks   []*hook
	servers []*server
	// workloads are those that want pods, and last perhaps a stand-in for the controller.
	workloads []*workload
	// unmanaged are the pods that no controller would create again.
	unmanaged  []*model.Workload
	controller *workload

	doubts Findings
	// mayHang is that a call waits for its whole timeout.
	mayHang *Finding
	// labelsOf remembers the labels of namespaces.
	labelsOf map[string]map[string]string
}

type hook struct {
	*diagnose.Matcher
	server *server
	// stages are those that its rules cover.
	stages []*stage
}

func (h *hook) name() Webhook { return Webhook{h.Kind(), h.Configuration, h.Name} }

// sentence begins with the webhook.
func (h *hook) sentence(format string, args ...any) string {
	return "The " + h.String() + " " + fmt.Sprintf(format, args...)
}

func namesOf(hooks ...*hook) (names []Webhook) {
	for _, h := range hooks {
		names = append(names, h.name())
	}
	return names
}

// call is a request of a workload's that a webhook takes.
type call struct {
	*hook
	*stage
	labels map[string]string
	doubt  *Finding
}

func nameOf(r model.Reference) string { return r.Kind + " " + r.Namespace + "/" + r.Name }

func referenceNames(references []model.Reference) (names []string) {
	for _, r := range references {
		names = append(names, nameOf(r))
	}
	return names
}

func newScene(c *Cluster, guard Guard) *scene {
	s := &scene{Cluster: c, guard: guard, labelsOf: map[string]map[string]string{}}
	for _, w := range c.webhooks {
		h := &hook{Matcher: diagnose.NewMatcher(w), server: s.serverOf(w)}
		h.stages = slices.DeleteFunc([]*stage{creation, binding, readiness}, func(at *stage) bool { return !at.coveredBy(w) })
		s.hooks, h.server.hooks = append(s.hooks, h), append(h.server.hooks, h)
	}
	for _, p := range c.parts {
		for w := range p.Workloads(func(string) bool { return false }) {
			s.addWorkload(p, w)
		}
	}
	for _, server := range s.servers {
		s.findBackends(server)
	}
	s.findController()
	s.addPolicies()
	s.doubtSystemPods()
	s.doubtControlPlane()
	return s
}

func (s *scene) namespaceLabels(name string) map[string]string {
	if s.labelsOf[name] == nil {
		s.labelsOf[name] = map[string]string{corev1.LabelMetadataName: name}
		for _, p := range s.parts {
			if namespace := p.Cache.Namespace(name); namespace != nil {
				maps.Insert(s.labelsOf[name], namespace.Labels.All())
			}
		}
	}
	return s.labelsOf[name]
}

// addCalls finds the webhooks that a workload's pod meets. live, which may be nil, shows what admission makes of it.
func (s *scene) addCalls(w *workload, live *corev1.Pod) {
	labels := s.namespaceLabels(w.Namespace)
	forms := map[*stage][]*request{}
	mutated := false
	for _, h := range s.hooks {
		for _, at := range h.stages {
			if forms[at] == nil {
				forms[at] = []*request{s.podRequest(at, w.pod, labels)}
				if live != nil {
					forms[at] = append(forms[at], s.podRequest(at, asAdmitted(live, at), labels))
				}
			}
			took := s.addCall(w, h, mutated || at != creation, forms[at]...)
			mutated = mutated || took && !h.Validating
		}
	}
}

// addCall takes the request as it is sent, and perhaps as webhooks change it. Which of those are up is not known.
func (s *scene) addCall(w *workload, h *hook, mayHaveChanged bool, forms ...*request) bool {
	may, certain := h.Takes(forms[0].Request)
	if len(forms) > 1 && (mayHaveChanged || !may) {
		changed, _ := h.Takes(forms[1].Request)
		may, certain = may || changed, certain && may == changed
	}
	if !may {
		return false
	}
	c := call{hook: h, stage: forms[0].stage, labels: forms[0].labels}
	if !certain {
		c.doubt = s.doubts.add(Finding{Reason: MayMatch, Webhooks: namesOf(h), Message: h.sentence(
			"may be called for some pods. It selects by what other webhooks add, or has a match condition that only the API server can evaluate.")}, w)
	}
	w.calls = append(w.calls, c)
	return true
}

func (s *scene) serverOf(w diagnose.Webhook) *server {
	wanted := server{index: len(s.servers), service: w.Service()}
	if !wanted.inCluster() {
		wanted.url = originOf(ptr.Deref(w.ClientConfig.URL, ""))
		wanted.managed = isManaged(w)
	}
	if i := slices.IndexFunc(s.servers, func(known *server) bool { return known.service == wanted.service && known.url == wanted.url }); i >= 0 {
		return s.servers[i]
	}
	s.servers = append(s.servers, &wanted)
	return &wanted
}
