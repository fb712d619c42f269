package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

var (
	errCrashed   = errors.New("the controller has crashed")
	errWriteLost = errors.New("the write was lost")
)

type passEvents struct {
	// crash ends the pass between recording an attempt and making it.
	crash bool
	// reserved tells that the workload had a slot when its report was written.
	readLive, reserved, applied bool
	cutShort                    bool
	viewedSets                  int
	wanted                      []model.ProbeRequest
}

// restartController keeps only what a new leader would find.
func (r *run) restartController() {
	r.leadWith(limits.NewLimiter(nil), func(model.Ref) { r.requeueAt = r.now })
}

func (r *run) leadWith(limiter *limits.Limiter, turnHasCome func(model.Ref)) {
	r.probes, r.state, r.requeueAt = nil, heal.State{}, r.now
	r.clients = clients{
		now: func() time.Time { return r.now }, reader: r, prober: r, reports: r, disruptor: r,
		counts: report.NewCounts(), limiter: limiter, turnHasCome: turnHasCome,
		mayWrite: func(model.Ref, report.News) bool { return true },
	}
	if r.stored != nil {
		limiter.Resume(model.ReportedWorkload(r.stored), &r.stored.Status.Healing, r.now)
	}
}

// reconcile runs the controller's own pass over a view of the workload.
func (r *run) reconcile(view *model.Workload, crash bool) {
	status := model.StatusOf(r.stored, view)
	p := &pass{clients: &r.clients, stored: r.stored, input: heal.Input{
		Now: r.now, Workload: compliance.Evaluate(r.requirements, view, status, r.probes), Report: status, State: r.state, Probes: r.probes,
		Spendings: r.clients.limiter.Spendings(), Limits: map[string]model.Limit{guard: r.clients.limiter.Limit(r.requirements.Get(guard), view.Ref, r.now)},
	}}
	r.this = passEvents{crash: crash, viewedSets: len(view.Sets)}
	requeueAt, err := p.run(context.Background())
	healing := p.result.Healing
	r.log = append(r.log, fmt.Sprintf("\n%s %s %s | %s", r.now.Format(time.TimeOnly), r.fingerprint(), healing.Reason, healing.Message))
	r.must(healing.Reason != "" == (healing.Message != ""), "a reason has a message")
	r.must(healing.Reason != "" || !p.input.Workload.Violates() || !p.result.RequeueAt.IsZero(), "a violation has a reason, or is about to get one")
	if errors.Is(err, errCrashed) {
		r.restartController()
		return
	}
	r.must(err == nil || errors.Is(err, errWriteLost), "a pass fails only where a client does")
	r.must(!r.this.cutShort || !r.clients.limiter.Limit(r.requirements.Get(guard), view.Ref, r.now).Idle, "a group that is cut short counts against the pace")
	r.state, r.requeueAt = p.result.State, requeueAt
	r.probe(r.this.wanted)
}

// reason is that of the stored report's Healing condition, or "".
func (r *run) reason() string {
	if r.stored != nil {
		if healing := model.Condition(&r.stored.Status, v1alpha1.ConditionHealing); healing != nil {
			return healing.Reason
		}
	}
	return ""
}

func (r *run) lookups(context.Context, *model.Workload, bool) heal.Lookups {
	return heal.Lookups{
		Access: func() (*model.Access, error) { return &model.Access{Evict: true, Restart: true, Wake: true}, nil },
		Surroundings: model.Surroundings{
			Peer:  func() model.Peer { return model.Peer{} },
			Ended: func(v1alpha1.PodReference) (bool, error) { return false, nil },
		},
	}
}

func (r *run) readLive(context.Context, *compliance.Workload, *v1alpha1.HealingAttempt) (liveRead, error) {
	r.this.readLive = true
	return liveRead{workload: r.snapshot(), suffices: func(*v1alpha1.HealingAttempt) bool { return true }}, nil
}

func (r *run) Want(_ model.Ref, requests []model.ProbeRequest) { r.this.wanted = requests }

func (r *run) See(model.Ref, []injector.Sighting) map[string]model.Diagnosis { return nil }

func (r *run) Write(_ context.Context, w *model.Workload, _ *v1alpha1.SidecarReport, status *v1alpha1.SidecarReportStatus) (*v1alpha1.SidecarReport, error) {
	if r.this.applied && r.random.IntN(4) == 0 {
		return nil, errWriteLost
	}
	r.this.reserved = len(r.clients.limiter.Active("")) > 0
	r.stored = &v1alpha1.SidecarReport{Status: *status.DeepCopy()}
	r.stored.Namespace = w.Ref.Namespace
	return r.stored, nil
}

func (r *run) Delete(context.Context, *v1alpha1.SidecarReport) error {
	r.stored = nil
	return nil
}

func (r *run) Apply(ctx context.Context, _ *model.Workload, attempt *v1alpha1.HealingAttempt) model.Applied {
	deadline, limited := ctx.Deadline()
	r.must(limited && deadline.Sub(r.now) <= 8*time.Second, "a disruption expires with its probe")
	r.must(r.this.readLive, "a disruption follows a live read")
	r.must(r.this.reserved, "an attempt is recorded only once its slot is reserved")
	recorded := model.LastAttempt(&r.stored.Status.Healing)
	r.must(recorded != nil && recorded.Outcome == v1alpha1.OutcomePending && recorded.StartedAt.Equal(&attempt.StartedAt) && slices.Equal(recorded.Pods, attempt.Pods),
		"an attempt is recorded before it is made")
	if r.this.crash {
		return model.Applied{Uncertain: true, Error: errCrashed}
	}
	r.this.applied = true
	if len(attempt.Pods) > 1 && r.random.IntN(3) == 0 {
		return r.cutShort(*attempt)
	}
	r.disrupt(attempt)
	if attempt.Action == v1alpha1.HealingRestart {
		return model.Applied{Complete: true, Count: 1, Generation: r.generation}
	}
	return model.Applied{Complete: true, Count: len(attempt.Pods)}
}

// cutShort evicts only the first of a group, as when the API server is slow.
func (r *run) cutShort(attempt v1alpha1.HealingAttempt) model.Applied {
	attempt.Pods, attempt.DisruptedPods, r.this.cutShort = attempt.Pods[:1], 1, true
	r.disrupt(&attempt)
	r.made["CutShort"]++
	return model.Applied{Count: 1}
}

func (r *run) TakeBack(_ context.Context, owner *model.Owner, formerStamp string) error {
	if owner.Generation == r.generation { // the patch is pinned to what was read
		unfinished := r.rolling() || r.ready() < r.replicas
		r.must(unfinished || r.this.viewedSets > 1, "only an unfinished restart is taken back")
		r.revision.restartedAt, r.generation = formerStamp, r.generation+1
		r.made["TakeBack"]++
	}
	return nil
}

func (r *run) Wake(_ context.Context, owner *model.Owner, _ []string, _ time.Time) error {
	r.setOf(owner).backingOff = false
	r.made["Wake"]++
	return nil
}

// probe answers the requests in time for the next pass, as the prober would.
func (r *run) probe(requests []model.ProbeRequest) {
	results := model.ProbeResults{}
	for _, request := range requests {
		result := r.probes[request.Key()]
		switch good := result.Has(guard) && result.InARow >= request.InARow; {
		case good && !result.Began.Before(request.NotBefore):
		case good && request.NotBefore.After(r.now):
			r.requeueAt = model.Sooner(r.requeueAt, request.NotBefore)
		default:
			result = r.answer(request)
			r.requeueAt = r.now.Add(tick)
		}
		results[request.Key()] = result
	}
	r.probes = results
}

// answer probes as often as the request asks, or until the sidecar is not added.
func (r *run) answer(request model.ProbeRequest) model.ProbeResult {
	result := model.ProbeResult{Outcome: model.Admitted, Began: r.now, Ended: r.now, Containers: model.Images{"app": "app"}, Placement: anywhere}
	for range max(1, request.InARow) {
		if !r.injects() {
			result.InARow, result.Lacking = 1, map[string][]string{guard: {"sidecar"}}
			return result
		}
		result.InARow++
	}
	result.Containers["sidecar"], result.Present = "sidecar", model.CurrentImages{guard: {"sidecar": "sidecar"}}
	if request.Purpose == model.ToHeal {
		r.goodProbes[probed{request.Owner.UID, request.Owner.TemplateHash}] = goodProbe{r.now, result.InARow}
	}
	return result
}

var anywhere = model.PlacementOf(&corev1.PodSpec{})

type goodProbe struct {
	at     time.Time
	inARow int
}

// probed is the owner and template that a probe was of.
type probed struct {
	owner    types.UID
	template string
}

// spendProbe checks that a disruption has a probe of its own, of the template that the replacement will have.
func (r *run) spendProbe(attempt *v1alpha1.HealingAttempt) {
	s := r.sets[0]
	for _, p := range r.pods {
		if attempt.Action == v1alpha1.HealingRestart && !p.terminating || len(attempt.Pods) > 0 && attempt.Pods[0].UID == p.uid {
			s = p.set
		}
	}
	key := probed{"web", fmt.Sprint(r.revision.template)}
	if r.kind == model.KindDeployment {
		key = probed{types.UID(fmt.Sprint(slices.Index(r.sets, s))), fmt.Sprint(s.template)}
	}
	r.must(r.now.Sub(r.goodProbes[key].at) <= model.ProbeLifetime, "nothing is disrupted without a fresh probe of its own")
	if attempt.Action == v1alpha1.HealingRestart && r.count(func(p *pod) bool { return p.sidecar }) > 0 {
		r.must(r.goodProbes[key].inARow >= 10, "no pod that has its sidecar is restarted on a few probes")
	}
	delete(r.goodProbes, key)
}
