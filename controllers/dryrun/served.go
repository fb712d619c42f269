package dryrun

import (
	"context"
	"sync"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// readSlowly is the pace while all is well, and readSoon that while a certificate is overdue.
	readSlowly, readSoon = 10 * time.Minute, 30 * time.Second
	readTimeout          = 5 * time.Second
	// readingLasts bridges a few handshakes that cannot be made. After that the certificate may well be another.
	readingLasts = 15 * time.Minute
	// agreeing handshakes end a warning. Each reaches one replica, and a single one may have missed the renewal.
	agreeing = 16
)

// ServedCertificates learns in the background when the certificates that webhooks serve end.
type ServedCertificates struct {
	// Changed gets the requirement for which a reading has ended.
	Changed model.Topic[string]

	inCluster bool
	// start runs a reading within the term of leadership.
	start func(func(context.Context))
	// shake returns zero where it learns nothing.
	shake func(context.Context, endpoint) diagnose.Expiry

	mu sync.Mutex
	// readings has a *reading by subject. One that nobody asks for any more drops out.
	readings *utilcache.Expiring
}

// NewServedCertificates reads until the context ends. It is told whether the controller runs in a pod of the cluster.
func NewServedCertificates(ctx context.Context, inCluster bool) *ServedCertificates {
	return &ServedCertificates{
		inCluster: inCluster, readings: utilcache.NewExpiring(),
		start: func(read func(context.Context)) { go read(ctx) },
		shake: func(ctx context.Context, e endpoint) diagnose.Expiry {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			expiry, _ := e.handshake(ctx) // why it fails is for a probe's diagnosis
			return expiry
		},
	}
}

// Served is what is known of the certificates that a requirement's webhooks serve.
type Served struct {
	// Expiry is zero where no handshake could be made.
	Expiry diagnose.Expiry
	// Overdue is true only if the certificate was seen to be served after it should have been renewed.
	Overdue bool
	// Pending tells that some webhook has yet to be tried.
	Pending bool
	// Next is when to ask again.
	Next time.Time
}

type subject struct {
	requirement string
	endpoint
}

// Of returns at once, and starts the readings that are due. changed is when the webhooks' endpoints last changed.
func (s *ServedCertificates) Of(requirement string, hooks []diagnose.Webhook, changed time.Time) (served Served) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range hooks {
		e, ok := endpointOf(w, s.inCluster)
		if !ok {
			continue
		}
		key := subject{requirement, e}
		held, _ := s.readings.Get(key)
		r, _ := held.(*reading)
		if r == nil {
			r = &reading{}
		}
		s.readings.Set(key, r, 2*readSlowly)
		if due := r.due(changed); due.After(time.Now()) {
			served.Next = model.Sooner(served.Next, due)
		} else if !r.underWay {
			r.underWay = true
			last := *r
			s.start(func(ctx context.Context) {
				next := s.read(ctx, e, last, changed)
				s.mu.Lock()
				*r = next
				s.mu.Unlock()
				s.Changed.Publish(requirement)
			})
		}
		served.Expiry = served.Expiry.Sooner(r.expiry)
		served.Overdue = served.Overdue || r.overdue()
		served.Pending = served.Pending || r.tried.IsZero()
	}
	return served
}

func (s *ServedCertificates) read(ctx context.Context, e endpoint, last reading, changed time.Time) reading {
	began := time.Now()
	seen := s.shake(ctx, e)
	for n := 1; n < agreeing && last.overdue() && !seen.End.IsZero() && !seen.Overdue(began); n++ {
		seen = seen.Sooner(s.shake(ctx, e))
	}
	return last.after(seen, began, changed)
}

// reading is what the handshakes with one endpoint have shown.
type reading struct {
	expiry diagnose.Expiry
	// seen is when expiry was read. tried is when the latest handshake began.
	seen, tried time.Time
	// failingSince is the first of the latest handshakes that showed nothing.
	failingSince time.Time
	underWay     bool
}

func (r reading) overdue() bool { return r.expiry.Overdue(r.seen) }

// due is when to make the next handshake.
func (r reading) due(changed time.Time) time.Time {
	switch {
	case r.tried.IsZero() || changed.After(r.tried):
		return time.Time{}
	case !r.failingSince.IsZero(): // each wait doubles
		return r.tried.Add(min(max(r.tried.Sub(r.failingSince), readSoon), readSlowly))
	case r.overdue():
		return r.tried.Add(readSoon)
	}
	return model.Sooner(r.tried.Add(readSlowly), r.expiry.RenewBy)
}

// after takes in what a handshake showed, which may be nothing.
func (r reading) after(expiry diagnose.Expiry, began, changed time.Time) reading {
	if !expiry.End.IsZero() {
		return reading{expiry: expiry, seen: began, tried: began}
	}
	next := reading{tried: began, failingSince: r.failingSince}
	if r.failingSince.IsZero() || changed.After(r.tried) {
		next.failingSince = began
	}
	if !changed.After(r.seen) && began.Sub(r.seen) < readingLasts {
		next.expiry, next.seen = r.expiry, r.seen
	}
	return next
}
