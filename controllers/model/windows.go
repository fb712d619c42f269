package model

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/robfig/cron/v3"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// The search for an opening is bounded, since Deny windows may cover all time.
const (
	searchYears = 5
	searchSteps = 100_000
)

var fiveFields = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// Windows says when a requirement may disrupt ready pods. Nil is always open.
type Windows struct {
	allow, deny []window
	// last is the result of the latest search, which all waiting workloads share.
	last atomic.Pointer[Closure]
}

// Closure is a span of time in which the windows are closed.
type Closure struct {
	from time.Time
	// Until is the next opening or, where Opens is false, as far as the search went.
	Until time.Time
	Opens bool
}

type window struct {
	schedule cron.Schedule
	duration time.Duration
	zone     *time.Location
	hourly   bool
}

// NewWindows reads a requirement's windows. An error names the field at fault.
func NewWindows(specs []v1alpha1.Window) (*Windows, error) {
	if len(specs) == 0 {
		return nil, nil
	}
	windows := &Windows{}
	for i, spec := range specs {
		w, err := newWindow(spec)
		switch {
		case err != nil:
			return nil, fmt.Errorf("spec.remediation.windows[%d].%w", i, err)
		case spec.Kind == v1alpha1.WindowAllow:
			windows.allow = append(windows.allow, w)
		default:
			windows.deny = append(windows.deny, w)
		}
	}
	return windows, nil
}

func newWindow(spec v1alpha1.Window) (window, error) {
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil || zone == time.Local {
		return window{}, fmt.Errorf("timeZone: %q is no known zone; write an IANA name, such as Europe/Berlin", spec.TimeZone)
	}
	schedule, err := parseSchedule(spec.Schedule)
	if err != nil {
		return window{}, fmt.Errorf("schedule: %q %w", spec.Schedule, err)
	}
	hours := strings.Fields(spec.Schedule)[1]
	return window{schedule: schedule, duration: spec.Duration.Duration, zone: zone, hourly: hours == "*"}, nil
}

func parseSchedule(source string) (cron.Schedule, error) {
	switch {
	case strings.Contains(source, "TZ="): // the library panics if nothing follows
		return nil, errors.New("names a zone; write that in timeZone, and here only the five cron fields")
	case len(strings.Fields(source)) != 5:
		return nil, errors.New("is not five cron fields; write minute, hour, day of month, month and day of week, such as \"0 22 * * *\"")
	}
	schedule, err := fiveFields.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	// The library looks five years ahead, which from any start includes a leap day.
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("never opens, since there is no such date")
	}
	return schedule, nil
}

// Closed returns nil if ready pods may be disrupted now.
func (ws *Windows) Closed(now time.Time) *Closure {
	if ws == nil {
		return nil
	}
	if c := ws.last.Load(); c != nil && !now.Before(c.from) && now.Before(c.Until) {
		return c
	}
	c := &Closure{from: now, Until: now}
	horizon := now.AddDate(searchYears, 0, 0)
	for steps := 0; !c.Opens && steps < searchSteps && c.Until.Before(horizon); steps += len(ws.allow) + len(ws.deny) {
		next := ws.closedUntil(c.Until, horizon)
		c.Until, c.Opens = next, next.Equal(c.Until)
	}
	if c.Until.Equal(now) {
		return nil
	}
	ws.last.Store(c)
	return c
}

// closedUntil returns t if the windows are open then, and else a later moment before which they stay closed.
func (ws *Windows) closedUntil(t, horizon time.Time) time.Time {
	until := t
	if len(ws.allow) > 0 {
		first := horizon
		for _, w := range ws.allow {
			first = Sooner(first, w.startFor(t))
		}
		until = Later(t, first)
	}
	for _, w := range ws.deny {
		if start := w.startFor(t); !start.IsZero() && !start.After(t) {
			until = Later(until, start.Add(w.duration))
		}
	}
	return until
}

// startFor returns the start of the first opening that has not ended at t, or zero.
//
// When the clocks change it does as cron does, where the library would lose or
// repeat a start: each time of day comes once, unless the hour is *.
func (w window) startFor(t time.Time) time.Time {
	after := t.Add(-w.duration).In(w.zone)
	if w.hourly {
		return w.schedule.Next(after)
	}
	for wall := w.schedule.Next(wallClock(after)); !wall.IsZero(); wall = w.schedule.Next(wall) {
		if start := firstShowing(wall, w.zone); start.After(after) {
			return start
		}
	}
	return time.Time{}
}

// wallClock gives what the clocks of t's zone show, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstShowing returns when a zone's clocks first show a time, or jump past it.
func firstShowing(wall time.Time, zone *time.Location) time.Time {
	t := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, zone)
	lastChange, nextChange := t.ZoneBounds()
	switch shown := wallClock(t); {
	case shown.After(wall):
		return lastChange
	case shown.Before(wall):
		return nextChange
	}
	_, formerOffset := lastChange.Add(-time.Second).Zone()
	if earlier := wall.Add(-time.Duration(formerOffset) * time.Second); earlier.Before(lastChange) {
		return earlier
	}
	return t
}
