package cluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

// auditPolicy logs ServiceAccounts outside kube-system: the product's, and any that a test makes.
func auditPolicy(pods bool) string {
	policy := `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
`
	if pods {
		policy += "- {level: Request, verbs: [create], resources: [{resources: [pods]}]}\n"
	}
	return policy + `- {level: None, userGroups: ["system:serviceaccounts:kube-system"]}
- {level: Request, userGroups: ["system:serviceaccounts"]}
`
}

// Request is one call to an API server, from its audit log.
type Request struct {
	Time time.Time
	Verb string
	// Resource includes the subresource, as in "pods/eviction". It is empty for discovery.
	Resource        string
	Namespace, Name string
	DryRun          bool
	Code            int
	// Message is that of a refusal.
	Message string
	// Labels are those of a pod that is being created.
	Labels map[string]string
	// Body is what was sent, as JSON.
	Body json.RawMessage
	// Annotations are the audit annotations, such as that of a policy with the Audit action.
	Annotations map[string]string

	user string
}

func (r Request) String() string {
	text := fmt.Sprintf("%s %s %s %s/%s: %d", r.Time.Format("15:04:05.000"), r.Verb, r.Resource, r.Namespace, r.Name, r.Code)
	if r.DryRun {
		text += " (dry run)"
	}
	return text
}

// GomegaString keeps bodies out of failure messages.
func (r Request) GomegaString() string { return r.String() }

// Requests are in the order of their arrival.
type Requests []Request

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !match(r) })
}

// Writes keeps the attempts to change something, leaving out dry runs and the lease.
func (rs Requests) Writes() Requests {
	return rs.Where(func(r Request) bool {
		return !r.DryRun && r.Resource != "leases" && !slices.Contains([]string{"get", "list", "watch"}, r.Verb)
	})
}

// DryRuns keeps the dry runs.
func (rs Requests) DryRuns() Requests { return rs.Where(func(r Request) bool { return r.DryRun }) }

// Succeeded keeps the requests that the API server accepted.
func (rs Requests) Succeeded() Requests {
	return rs.Where(func(r Request) bool { return r.Code < 300 })
}

// On keeps the requests for any of these resources.
func (rs Requests) On(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(resources, r.Resource) })
}

// In keeps the requests in one namespace.
func (rs Requests) In(namespace string) Requests {
	return rs.Where(func(r Request) bool { return r.Namespace == namespace })
}

// Requests lists what the product's ServiceAccount has asked for since a time.
func (c *Cluster) Requests(since time.Time) (Requests, error) {
	return c.RequestsBy(Namespace, ServiceAccount, since)
}

// RequestsBy lists what a ServiceAccount has asked of any API server since a time.
func (c *Cluster) RequestsBy(namespace, serviceAccount string, since time.Time) (Requests, error) {
	user := "system:serviceaccount:" + namespace + ":" + serviceAccount
	return c.logged(func(r Request) bool { return r.user == user && !r.Time.Before(since) })
}

// PodCreations lists everyone's attempts to create a pod, in a cluster with AuditPods. Dry runs are left out.
func (c *Cluster) PodCreations() (Requests, error) {
	return c.logged(func(r Request) bool { return r.createsPod() && !r.DryRun })
}

func (r *Request) createsPod() bool { return r.Verb == "create" && r.Resource == "pods" }

func (c *Cluster) logged(match func(Request) bool) (Requests, error) {
	if c.options.NoAudit {
		return nil, errors.New("this cluster was started with NoAudit")
	}
	var requests Requests
	for _, s := range c.allAPIServers() {
		logged, err := s.audit.read(s.auditLog())
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", s.auditLog(), err)
		}
		requests = append(requests, logged.Where(match)...)
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return a.Time.Compare(b.Time) })
	return requests, nil
}

// auditReader parses each line of a log once, since tests poll it.
type auditReader struct {
	mu       sync.Mutex
	offset   int64
	requests Requests
}

func (a *auditReader) read(path string) (Requests, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return a.requests, nil // A line that is still being written is read next time.
		} else if err != nil {
			return nil, err
		}
		var event auditv1.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		a.offset += int64(len(line))
		// A watch is logged as it starts and again as it ends.
		if (event.Verb == "watch") == (event.Stage == auditv1.StageResponseStarted) {
			a.requests = append(a.requests, requestOf(&event))
		}
	}
}

func requestOf(event *auditv1.Event) Request {
	r := Request{Time: event.RequestReceivedTimestamp.Time, Verb: event.Verb, Annotations: event.Annotations, user: event.User.Username}
	if ref := event.ObjectRef; ref != nil {
		r.Resource, r.Namespace, r.Name = strings.TrimSuffix(ref.Resource+"/"+ref.Subresource, "/"), ref.Namespace, ref.Name
	}
	if event.ResponseStatus != nil {
		r.Code, r.Message = int(event.ResponseStatus.Code), event.ResponseStatus.Message
	}
	if event.RequestObject != nil {
		r.Body = event.RequestObject.Raw
	}
	if uri, err := url.ParseRequestURI(event.RequestURI); err == nil {
		r.DryRun = uri.Query().Has("dryRun")
	}
	var pod metav1.PartialObjectMetadata
	if r.createsPod() && json.Unmarshal(r.Body, &pod) == nil {
		r.Labels = pod.Labels
	}
	// An eviction may ask for a dry run in its body instead.
	var eviction policyv1.Eviction
	if r.Resource == "pods/eviction" && json.Unmarshal(r.Body, &eviction) == nil && eviction.DeleteOptions != nil {
		r.DryRun = r.DryRun || len(eviction.DeleteOptions.DryRun) > 0
	}
	return r
}
