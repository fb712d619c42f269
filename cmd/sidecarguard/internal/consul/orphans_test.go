package consul

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type answer struct {
	code int
	body string
}

// stage plays what a real Consul and cluster cannot be made to do on cue. It has one live pod and one orphan.
type stage struct {
	client.Reader
	mu       sync.Mutex
	services []service
	// failing is the start of a path, "pods" or "one pod", whose requests fail.
	failing string
	// comesBack is the orphan's pod, as it is by the time of the removal.
	comesBack *corev1.Pod
	// conflict makes the transaction fail, after it has changed the stage.
	conflict func(*stage)
	// answers replace those to some paths.
	answers      map[string]answer
	filtered     bool
	transactions int
}

func (s *stage) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	pods, ok := list.(*corev1.PodList)
	one := new(client.ListOptions).ApplyOptions(options).FieldSelector != nil
	switch {
	case !ok:
	case s.failing == "pods" || one && s.failing == "one pod":
		return errors.New("no answer")
	case !one:
		pods.Items = []corev1.Pod{*podOf("live", "1", "a", "")}
	case s.comesBack != nil:
		pods.Items = []corev1.Pod{*s.comesBack}
	}
	return nil
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filtered {
		w.Header().Set("X-Consul-Results-Filtered-By-ACLs", "true")
	}
	switch n, reply := synthetic("a", ""), json.NewEncoder(w); {
	case s.failing != "" && strings.HasPrefix(r.URL.Path, s.failing):
		http.Error(w, "No cluster leader", http.StatusInternalServerError)
	case s.answers[r.URL.Path].code != 0:
		w.WriteHeader(s.answers[r.URL.Path].code)
		_, _ = w.Write([]byte(s.answers[r.URL.Path].body))
	case r.URL.Path == "/v1/catalog/services":
		_, _ = w.Write([]byte(`{"web": []}`))
	case r.URL.Path == "/v1/catalog/nodes":
		_ = reply.Encode([]node{n})
	case r.URL.Path == "/v1/catalog/node-services/"+n.Node:
		_ = reply.Encode(map[string]any{"Node": n, "Services": s.services})
	case r.URL.Path == "/v1/internal/acl/authorize":
		_, _ = w.Write([]byte(`[{"Allow": true}, {"Allow": true}]`))
	case r.URL.Path == "/v1/txn":
		s.transactions++
		if s.conflict != nil {
			s.conflict(s)
			w.WriteHeader(http.StatusConflict)
		}
		_, _ = w.Write([]byte("{}"))
	}
}

func TestRemovalWhileThingsChangeOrFail(t *testing.T) {
	const authorize, services = "/v1/internal/acl/authorize", "/v1/catalog/services"
	// The words of Consul's source, in its newer versions too.
	off, unknownToken := answer{401, "ACL support disabled"}, answer{403, "rpc error making call: ACL not found"}
	denied := answer{409, `{"Errors": [{"OpIndex": 0, "What": "Permission denied: anonymous token lacks permission 'service:write' on \"web\""}]}`}
	proxy := answer{401, "<html><head><title>401 Authorization Required</title></head></html>"}
	answering := func(answers map[string]answer) *stage { return &stage{answers: answers} }
	for name, c := range map[string]struct {
		stage        *stage
		transactions int
		want         string
	}{
		"nothing in the way":      {&stage{}, 1, "removed"},
		"already gone":            {&stage{conflict: func(s *stage) { s.services = s.services[:1] }}, 1, "removed"},
		"registered anew":         {&stage{conflict: func(s *stage) { s.services[1].ModifyIndex++ }}, 1, "left: the entry changed"},
		"the pod came back alike": {&stage{comesBack: podOf("db-0", "3", "a", "10.0.0.1")}, 0, "left: its pod came back"},
		"a conflict, then outage": {&stage{conflict: func(s *stage) { s.failing = "/v1" }}, 1, "incomplete: removing db-0-web"},
		"the last read fails":     {&stage{failing: "one pod"}, 0, "incomplete: removing db-0-web"},
		"a filtered reply":        {&stage{filtered: true}, 1, "incomplete: the Consul token cannot see"},
		"pods cannot be listed":   {&stage{failing: "pods"}, 0, "error: listing pods"},
		"a node cannot be read":   {&stage{failing: "/v1/catalog/node-services"}, 0, "error: listing the services"},
		"the token is not known":  {&stage{failing: "/v1/internal"}, 0, "error: asking Consul"},

		"ACLs are off":               {answering(map[string]answer{authorize: off}), 1, "removed"},
		"off on the agent alone":     {answering(map[string]answer{authorize: off, services: unknownToken}), 1, "incomplete: this Consul agent has ACLs off"},
		"off, yet a filtered reply":  {&stage{answers: map[string]answer{authorize: off}, filtered: true}, 1, "incomplete: this Consul agent has ACLs off"},
		"off, and the servers fail":  {answering(map[string]answer{authorize: off, services: {500, "No cluster leader"}}), 0, "error: asking whether"},
		"a proxy asks who calls":     {answering(map[string]answer{authorize: proxy}), 0, "error: asking Consul what the token may read: 401"},
		"a proxy refuses in silence": {answering(map[string]answer{authorize: {code: 401}}), 0, "error: asking Consul what the token may read: 401"},
		"a proxy hides the call":     {answering(map[string]answer{authorize: {code: 404}}), 1, "incomplete: this Consul does not say"},
		"the token may not write":    {answering(map[string]answer{"/v1/txn": denied}), 0, "incomplete: removing db-0-web from Consul node a-virtual: the token needs"},
		"no token is to blame":       {&stage{conflict: func(*stage) {}}, 1, "incomplete: removing db-0-web from Consul node a-virtual: the transaction failed"},
	} {
		t.Run(name, func(t *testing.T) {
			s := c.stage
			s.services = []service{entryOf(node{}, "live", "1", "").service, entryOf(node{}, "db-0", "", "10.0.0.1").service}
			server := httptest.NewServer(s)
			defer server.Close()
			catalog, err := NewClient(server.URL, variables{}.get)
			if err != nil {
				t.Fatal(err)
			}
			var got string
			switch r, err := Orphans(t.Context(), catalog, s, Options{Nodes: []string{"a-virtual"}, Remove: true}); {
			case err != nil:
				got = "error: " + err.Error()
			case r.Violated():
				got = "left: " + r.Orphans[0].Kept
			case r.Incomplete() != nil:
				got = "incomplete: " + r.Incomplete().Error()
			case r.Orphans[0].Removed:
				got = "removed"
			}
			if !strings.HasPrefix(got, c.want) || s.transactions != c.transactions {
				t.Errorf("got %q after %d transactions, want %q after %d", got, s.transactions, c.want, c.transactions)
			}
		})
	}
}
