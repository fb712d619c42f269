package probe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	surveyInterval = time.Hour
	// An image counts as new once this many probes in a row have shown it.
	surveyAgreement = 4
	// surveyDelay gathers the many endpoint changes of one rollout of the injector.
	surveyDelay = time.Second
	// While an injector gives different answers, two of its versions are running.
	unsettledFor = 10 * time.Second
	surveyPause  = 3 * time.Second
)

// Survey learns which sidecar images each workload's next pod would get. Each
// workload is asked about separately, since any may pin an image of its own.
// It makes one probe at a time.
type Survey struct {
	run      func(context.Context, model.ProbeRequest) model.ProbeResult
	listener Listener
	queue    workqueue.TypedDelayingInterface[surveyKey]

	mu       sync.Mutex
	subjects map[surveyKey]*subject
	rounds   map[string]*round
	misses   int
}

type surveyKey struct {
	workload model.Ref
	reinject bool
}

// Subject is a workload whose sidecars are compared. Its question's After is when its newest pod was created.
type Subject struct {
	model.ProbeRequest
	// Running has the images of its newest pod, and Uniform tells whether all others have the same.
	Running model.CurrentImages
	Uniform bool
}

type subject struct {
	Subject
	generations uint64
	current     model.CurrentImages
	misses      int
}

// round is one pass over a requirement's workloads.
type round struct {
	began, unsettledUntil time.Time
	// nextAt is when the round that a disagreement called for is due.
	nextAt time.Time
	// images has all that probes have shown in this round.
	images map[string]bool
}

// NewSurvey returns a survey that does nothing until it is given subjects.
func NewSurvey(run func(context.Context, model.ProbeRequest) model.ProbeResult, listener Listener) *Survey {
	return &Survey{
		run: run, listener: listener, queue: workqueue.NewTypedDelayingQueue[surveyKey](),
		subjects: map[surveyKey]*subject{}, rounds: map[string]*round{},
	}
}

// Images returns what is known of a workload's next pod, for the owner whose template that pod would have.
func (s *Survey) Images(workload model.Ref, owner *model.Owner) (images model.CurrentImages, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reinject := range []bool{false, true} {
		if sub := s.subjects[surveyKey{workload, reinject}]; sub != nil && sub.current != nil {
			if known = true; sub.Owner.UID == owner.UID && sub.Owner.TemplateHash == owner.TemplateHash {
				if images == nil {
					images = model.CurrentImages{}
				}
				maps.Copy(images, sub.current)
			}
		}
	}
	return images, known
}

// Follow replaces a workload's subjects, and has those surveyed that are new or show an unexpected image.
func (s *Survey) Follow(workload model.Ref, generations uint64, subjects []Subject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reinject := range []bool{false, true} {
		key := surveyKey{workload, reinject}
		i := slices.IndexFunc(subjects, func(sub Subject) bool { return sub.Reinject == reinject })
		if i < 0 {
			delete(s.subjects, key)
			continue
		}
		next, sub := subjects[i], s.subjects[key]
		switch {
		case sub == nil || sub.Key() != next.Key():
			s.subjects[key] = &subject{Subject: next, generations: generations}
			s.queue.Add(key)
		case sub.generations != generations || sub.Namespace != next.Namespace || !slices.Equal(sub.Wants, next.Wants),
			!sameImages(next.Wants, next.Running, sub.Running) && !sameImages(next.Wants, next.Running, sub.current):
			s.queue.Add(key)
			fallthrough
		default:
			sub.Subject, sub.generations = next, generations
		}
	}
}

// Again starts a new round for a requirement, because its injector may have changed.
func (s *Survey) Again(requirement string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.again(requirement, surveyDelay)
}

// Disputed notes that a workload's probe for healing showed other images than the survey had.
func (s *Survey) Disputed(workload model.Ref) {
	s.queue.AddAfter(surveyKey{workload, false}, surveyDelay)
	s.queue.AddAfter(surveyKey{workload, true}, surveyDelay)
}

// UnsettledUntil tells until when a requirement's injector is taken to answer with more than one version.
func (s *Survey) UnsettledUntil(requirement string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.rounds[requirement]; r != nil {
		return r.unsettledUntil
	}
	return time.Time{}
}

func (s *Survey) round(requirement string) *round {
	if s.rounds[requirement] == nil {
		s.rounds[requirement] = &round{began: time.Now(), images: map[string]bool{}}
	}
	return s.rounds[requirement]
}

func (s *Survey) again(requirement string, delay time.Duration) {
	if r := s.rounds[requirement]; r != nil {
		r.began, r.images = time.Now(), map[string]bool{}
	}
	for key, sub := range s.subjects {
		if slices.Contains(sub.Wants, requirement) {
			s.queue.AddAfter(key, delay)
		}
	}
}

// Run surveys until the context ends.
func (s *Survey) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, s.queue.ShutDown)()
	for {
		key, closed := s.queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		sub, pause := s.subjects[key], s.misses >= missesBeforeGate
		var asked Subject
		if sub != nil {
			asked = sub.Subject
		}
		s.mu.Unlock()
		if sub != nil {
			if pause { // an outage costs the same for any number of workloads
				select {
				case <-time.After(surveyPause):
				case <-ctx.Done():
				}
			}
			images, agreed := s.look(ctx, asked)
			s.note(key, sub, images, agreed)
		}
		s.queue.Done(key)
	}
}

// look returns the images that probes show, or none if a probe got no sidecar.
func (s *Survey) look(ctx context.Context, sub Subject) (images model.CurrentImages, agreed bool) {
	for n := range surveyAgreement {
		got := s.run(ctx, sub.ProbeRequest).Present
		maps.DeleteFunc(got, func(name string, _ model.Images) bool { return !slices.Contains(sub.Wants, name) })
		switch {
		case len(got) == 0:
			return nil, true
		case n == 0 && sub.Uniform && sameImages(sub.Wants, got, sub.Running):
			return got, true
		case n > 0 && !sameImages(sub.Wants, got, images):
			return got, false
		}
		images = got
	}
	return images, true
}

func (s *Survey) note(key surveyKey, sub *subject, images model.CurrentImages, agreed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(images) == 0 {
		s.misses++
	} else {
		s.misses = 0
	}
	if !agreed {
		for name := range images {
			r := s.round(name)
			r.unsettledUntil = time.Now().Add(unsettledFor)
			// Workloads that were found up to date may have met just the old version.
			if !time.Now().Before(r.nextAt) {
				s.again(name, unsettledFor)
				r.nextAt = r.unsettledUntil
			}
		}
		s.queue.AddAfter(key, unsettledFor/4)
		return
	}
	if sub.misses++; len(images) == len(sub.Wants) {
		sub.misses = 0
		s.queue.AddAfter(key, surveyInterval)
	} else {
		s.queue.AddAfter(key, min(surveyInterval, surveyPause<<min(sub.misses, 12)))
	}
	current := model.CurrentImages{}
	maps.Copy(current, sub.current)
	for name, sidecars := range images {
		r := s.round(name)
		for _, image := range sidecars {
			// A pod newer than the round shows an image that no probe had.
			if !r.images[image] && sub.After.After(r.began) && time.Now().After(r.unsettledUntil) {
				s.again(name, surveyDelay)
			}
			r.images[image] = true
		}
		current[name] = sidecars
	}
	if len(current) > 0 {
		sub.current = current
		s.listener.EvidenceChanged(key.workload)
	}
}

func sameImages(requirements []string, a, b model.CurrentImages) bool {
	return every(requirements, func(name string) bool { return maps.EqualFunc(a[name], b[name], model.SameImage) })
}
