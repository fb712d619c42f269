package report

import (
	"cmp"
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// listing is the task that all others wait for.
const listing = "list Reports"

// Problems keeps what a Publisher fails at. The zero value is ready to use.
type Problems struct {
	// Changed tells that Current has.
	Changed model.Topic[struct{}]

	mu sync.Mutex
	// failed has the error of each task that failed when it was last tried.
	failed map[string]error
	// shown is the task that the message is about. It stays while that fails, so that status is not rewritten.
	shown, message string
	known          bool
}

// Current says why Reports are not up to date, or "". known is false until they have been looked at.
func (p *Problems) Current() (message string, known bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.message, p.known
}

// note takes the outcome of a task, such as "list Reports".
func (p *Problems) note(ctx context.Context, task string, err error) {
	if errors.Is(err, context.Canceled) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch old := p.failed[task]; {
	case err == nil:
		delete(p.failed, task)
	case p.failed == nil:
		p.failed = map[string]error{task: err}
	case old == nil || apierrors.ReasonForError(old) != apierrors.ReasonForError(err): // the words may differ each time
		p.failed[task] = err
	}
	if p.failed[listing] != nil {
		p.shown = listing
	} else if p.failed[p.shown] == nil {
		p.shown = ""
		for other := range p.failed {
			p.shown = min(cmp.Or(p.shown, other), other)
		}
	}
	message := explain(p.shown, p.failed[p.shown])
	if message == p.message && (p.known || task != listing) {
		return
	}
	p.message, p.known = message, true
	if message == "" {
		log.FromContext(ctx).Info("Publishing OpenReports")
	} else {
		log.FromContext(ctx).Error(nil, "OpenReports are not up to date", "problem", message)
	}
	p.Changed.Publish(struct{}{})
}

func explain(task string, err error) string {
	switch {
	case err == nil:
		return ""
	case apierrors.IsNotFound(err):
		return "The controller runs with --openreports, but the cluster does not serve Reports of openreports.io/v1alpha1. Install the OpenReports CRDs, or turn the flag off."
	case apiclient.Denied(err):
		return "The controller runs with --openreports, but its account lacks rights on reports.openreports.io. Grant them, with the chart's openReports.enabled or config/samples/openreports-rights.yaml."
	}
	return "The controller runs with --openreports, but cannot " + text.Clean(task) + ": " + text.Quote(err.Error()) + "."
}
