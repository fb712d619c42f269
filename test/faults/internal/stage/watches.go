package stage

import (
	"context"
	"net/http"
)

// Blind keeps every watch open but silent, since one that ended would be followed by a new list. Once
// expire is called they end, and the API server finds each resumed one too old: the missed events never come.
func (l *Link) Blind() (expire func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blind = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.blind = false
		l.endWatches()
		l.watches, l.endWatches = context.WithCancel(context.Background())
	}
}

func (l *Link) watch(w http.ResponseWriter, r *http.Request) {
	watches := l.resume(r)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(watches, cancel)()
	defer func() {
		if watches.Err() == nil {
			return
		}
		_ = recover() // the proxy aborts the answer, but only a watch that ends cleanly is resumed
		l.mu.Lock()
		defer l.mu.Unlock()
		l.expired[r.URL.Path] = true
	}()
	l.proxy.ServeHTTP(muted{w, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.blind || watches.Err() != nil
	}}, r.WithContext(ctx))
}

// resume ages a watch that follows an expired one, and returns the context that will end it.
func (l *Link) resume(r *http.Request) context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if query := r.URL.Query(); l.expired[r.URL.Path] && !query.Has("sendInitialEvents") {
		query.Set("resourceVersion", "1")
		r.URL.RawQuery = query.Encode()
		l.counts.Expired++
	}
	delete(l.expired, r.URL.Path)
	return l.watches
}

// muted drops what is written while it is silent.
type muted struct {
	http.ResponseWriter
	silent func() bool
}

func (m muted) Write(p []byte) (int, error) {
	if m.silent() {
		return len(p), nil
	}
	return m.ResponseWriter.Write(p)
}

// Unwrap lets the proxy flush each event.
func (m muted) Unwrap() http.ResponseWriter { return m.ResponseWriter }
