package stage

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

// Link is one replica's way to the API servers: a loopback proxy that deals its
// requests out among them, as a load balancer does, and that can misbehave.
type Link struct {
	server   *httptest.Server
	proxy    *httputil.ReverseProxy
	backends []*url.URL

	mu        sync.Mutex
	random    *rand.Rand
	throttled float64
	delay     time.Duration
	// watches ends every open watch, and expired has the paths of those that it has ended.
	watches    context.Context
	endWatches context.CancelFunc
	expired    map[string]bool
	blind      bool
	trap       *Trap
	// held has, by path, what ends the wait of its lists.
	held   map[string]<-chan struct{}
	counts Counts
}

// Counts is what a link has seen.
type Counts struct {
	// PodLists counts the reads of all live pods, paged or streamed.
	PodLists, Throttled int
	// Expired counts the watches that were resumed from a version that is too old.
	Expired int
}

// Trap holds back the answer to one request, which the API server has carried out.
type Trap struct {
	// Sprung is closed once it holds an answer.
	Sprung chan struct{}
	// Release lets the answer through.
	Release func()

	match    Match
	released <-chan struct{}
}

// Match chooses among the writes that are no dry runs.
type Match func(r *http.Request, body []byte) bool

// RecordsAttempt matches the write of a report that comes just before a disruption.
func RecordsAttempt(r *http.Request, body []byte) bool {
	return strings.Contains(r.URL.Path, "/sidecarreports") && bytes.Contains(body, []byte(`"outcome":"Pending"`))
}

// Evicts matches an eviction.
func Evicts(r *http.Request, _ []byte) bool { return strings.HasSuffix(r.URL.Path, "/eviction") }

// Restarts matches the restart of a workload.
func Restarts(_ *http.Request, body []byte) bool { return bytes.Contains(body, []byte("restartedAt")) }

// MakesCanary matches the creation of a canary.
func MakesCanary(r *http.Request, _ []byte) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/replicasets")
}

// NewLink serves until Close.
func NewLink(servers []*cluster.APIServer, seed uint64) (*Link, error) {
	l := &Link{random: rand.New(rand.NewPCG(seed, 0)), expired: map[string]bool{}, held: map[string]<-chan struct{}{}}
	l.watches, l.endWatches = context.WithCancel(context.Background())
	for _, server := range servers {
		backend, err := url.Parse(server.URL)
		if err != nil {
			return nil, err
		}
		l.backends = append(l.backends, backend)
	}
	// It adds no credentials: each request keeps the replica's own.
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(servers[0].Config))
	if err != nil {
		return nil, err
	}
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	l.proxy = &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(l.backend()) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	l.server = httptest.NewUnstartedServer(http.HandlerFunc(l.serve))
	l.server.EnableHTTP2, l.server.Config.ErrorLog = true, quiet
	l.server.StartTLS()
	return l, nil
}

// Route changes a kubeconfig so that it leads through the link.
func (l *Link) Route(kubeconfig string) error {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	for _, server := range config.Clusters {
		server.Server = l.server.URL
		server.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.server.Certificate().Raw})
	}
	return clientcmd.WriteToFile(*config, kubeconfig)
}

// Close ends the link and its connections.
func (l *Link) Close() {
	l.Cut()
	l.server.Close()
}

func (l *Link) backend() *url.URL {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.backends[l.random.IntN(len(l.backends))]
}

// Cut breaks the connections that are open now.
func (l *Link) Cut() { l.server.CloseClientConnections() }

// Drop sends nothing more to a server, as a load balancer does once its health check has failed.
func (l *Link) Drop(server *cluster.APIServer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backends = slices.DeleteFunc(l.backends, func(backend *url.URL) bool { return backend.String() == server.URL })
}

// Counts tells what has passed so far.
func (l *Link) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// Throttle answers a share of all requests with 429, as an overloaded API server does.
func (l *Link) Throttle(share float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.throttled = share
}

// Delay holds every request back before it is passed on.
func (l *Link) Delay(delay time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay = delay
}

// HoldLists holds the lists of a path back until release is called.
func (l *Link) HoldLists(path string) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	released := make(chan struct{})
	l.held[path] = released
	return func() { close(released) }
}

// Trap sets a trap for the next write that matches.
func (l *Link) Trap(match Match) *Trap {
	l.mu.Lock()
	defer l.mu.Unlock()
	released := make(chan struct{})
	l.trap = &Trap{Sprung: make(chan struct{}), Release: sync.OnceFunc(func() { close(released) }), match: match, released: released}
	return l.trap
}

func (l *Link) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	l.mu.Lock()
	delay, released := l.delay, l.held[r.URL.Path]
	l.mu.Unlock()
	Hold(r.Context(), delay)
	if released != nil && !r.URL.Query().Has("watch") {
		select {
		case <-released:
		case <-r.Context().Done():
		}
	}
	switch throttle, trap := l.admit(r, body); {
	case throttle:
		status := apierrors.NewTooManyRequests("Too many requests, please try again later.", 1).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		_ = json.NewEncoder(w).Encode(status)
	case trap != nil:
		l.proxy.ServeHTTP(trapped{w, func(code int) { l.spring(r.Context(), trap, code) }}, r)
	case r.URL.Query().Has("watch"):
		l.watch(w, r)
	default:
		l.proxy.ServeHTTP(w, r)
	}
}

func (l *Link) admit(r *http.Request, body []byte) (throttle bool, trap *Trap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	query := r.URL.Query()
	if l.random.Float64() < l.throttled {
		l.counts.Throttled++
		return true, nil
	}
	onlyFinished := strings.Contains(query.Get("fieldSelector"), "status.phase!=Running")
	if r.URL.Path == "/api/v1/pods" && !onlyFinished && (!query.Has("watch") || query.Has("sendInitialEvents")) {
		l.counts.PodLists++
	}
	if l.trap != nil && r.Method != http.MethodGet && !query.Has("dryRun") && l.trap.match(r, body) {
		return false, l.trap
	}
	return false, nil
}

func (l *Link) spring(ctx context.Context, trap *Trap, code int) {
	l.mu.Lock()
	first := l.trap == trap && code < http.StatusMultipleChoices
	if first {
		l.trap = nil
	}
	l.mu.Unlock()
	if first {
		close(trap.Sprung)
		select {
		case <-trap.released:
		case <-ctx.Done():
		}
	}
}

// trapped calls hold before an answer goes out.
type trapped struct {
	http.ResponseWriter
	hold func(code int)
}

func (t trapped) WriteHeader(code int) {
	t.hold(code)
	t.ResponseWriter.WriteHeader(code)
}
