package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"
)

const (
	// Parsing YAML takes three times as long as all the rest, so several pieces are parsed at once.
	mostParsers = 4
	// largePiece is parsed by itself, since that takes many times its size.
	largePiece = 256 << 10
)

// parsed is a piece as JSON, with the list that it was cut from. Its fields are set once done is closed.
type parsed struct {
	done chan struct{}
	data []byte
	err  error
	at   Position
	list header
}

// each parses a few pieces ahead of visit.
func (f *file) each(ctx context.Context, r io.Reader, limits limits, kind string, visit func(*Object) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ahead := make(chan *parsed, 16)
	var splitErr, visitErr error
	go func() {
		defer close(ahead)
		splitErr = f.parse(ctx, r, limits, kind, ahead)
	}()
	f.foreign = 0
	w := walker{file: f, kind: kind, visit: visit}
	for next := range ahead {
		if <-next.done; visitErr != nil {
			continue
		}
		w.depth = min(next.at.Item, 1) // an item was cut out of a List
		if next.err != nil {
			visitErr = f.tolerateText(ctx, next.err)
		} else {
			visitErr = f.tolerateObject(w.object(next.data, next.at, next.list))
		}
		if visitErr != nil {
			cancel()
		}
	}
	return cmp.Or(visitErr, splitErr)
}

// mayHold tells, without parsing it, whether a piece that was cut from the list may have an object of the kind.
func (p *piece) mayHold(kind string, list header) bool {
	itemKind, isList := list.itemKind()
	switch {
	case p.role == containerLog:
		return false
	case p.role == item && !isList:
		return kind == AnyKind && list.isOtherList() && mayListWorkloads(p.text)
	}
	return kind == "" || kind == AnyKind || kind == itemKind || bytes.Contains(p.text, []byte(kind))
}

var errNoMore = errors.New("no later piece is of the kind")

// parse skips the pieces that cannot be of the kind.
func (f *file) parse(ctx context.Context, r io.Reader, limits limits, kind string, out chan<- *parsed) error {
	var parsers errgroup.Group
	parsers.SetLimit(min(runtime.GOMAXPROCS(0), mostParsers))
	left, counted := f.lastWith[kind]
	err := f.split(ctx, r, limits, func(in *piece) error {
		if left--; counted && left < 0 {
			return errNoMore
		}
		list := f.lists[in.at.Document]
		if !in.mayHold(kind, list) {
			return nil
		}
		next := &parsed{done: make(chan struct{}), at: in.at, list: list}
		convert := func(p *piece) error {
			defer close(next.done)
			if next.data, next.err = p.toJSON(limits); f.mayBeForeign {
				return nil // the pieces after it are still read
			}
			return next.err
		}
		out <- next
		// JSON costs less to parse than to hand over.
		if len(in.text) > largePiece || bytes.HasPrefix(in.text, []byte("{")) {
			return convert(in)
		}
		own := *in
		own.text = bytes.Clone(in.text)
		parsers.Go(func() error { return convert(&own) })
		return nil
	})
	if errors.Is(err, errNoMore) {
		return nil
	}
	return err
}
