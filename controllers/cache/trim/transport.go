package trim

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
)

// Transport trims the responses of a client that only fills the caches.
// An object that it has read must never be written back.
func Transport(next http.RoundTripper) http.RoundTripper { return transport{next} }

type diversion struct{}

// Divert makes a list that is requested under the context arrive without its items, if it is of a
// kind that is trimmed. They go to take instead, as protobuf that is valid only during the call.
func Divert(ctx context.Context, take func(item []byte) error) context.Context {
	return context.WithValue(ctx, diversion{}, take)
}

type trimming struct{}

// KeepEnv makes pods that are requested under the context keep the values of some environment variables.
func KeepEnv(ctx context.Context, wanted func(name string) bool) context.Context {
	return context.WithValue(ctx, trimming{}, newKinds(envNamed(wanted)))
}

type transport struct{ next http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections below.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	trimmed, chosen := request.Context().Value(trimming{}).(kinds)
	if !chosen {
		trimmed = withoutValues
	}
	switch response.Header.Get("Content-Type") {
	case runtime.ContentTypeProtobuf:
		take, _ := request.Context().Value(diversion{}).(func([]byte) error)
		response.Body, response.ContentLength = newBody(response.Body, bufferSize, trimmed, (*body).page, take), -1
	case runtime.ContentTypeProtobuf + ";stream=watch":
		event := trimmed.watchEvent()
		response.Body, response.ContentLength = newBody(response.Body, watchBufferSize, trimmed, func(b *body) error { return b.event(event) }, nil), -1
	}
	return response, nil
}

// bufferSize holds most objects. HTTP/2 answers each read of a few kilobytes with a packet, so a list's reads are this large.
// Watches are many, and mostly idle.
const bufferSize, watchBufferSize = 64 << 10, 8 << 10

// body reads a message at a time into buffers that it reuses.
type body struct {
	io.Closer
	source *bufio.Reader
	kinds  kinds
	fill   func(*body) error
	take   func(item []byte) error

	in          bytes.Buffer
	out, unread []byte
}

func newBody(response io.ReadCloser, size int, trimmed kinds, fill func(*body) error, take func([]byte) error) *body {
	return &body{Closer: response, source: bufio.NewReaderSize(response, size), kinds: trimmed, fill: fill, take: take}
}

func (b *body) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		b.in.Reset()
		// A watch lasts for minutes, and would keep the room that one giant object took.
		if b.in.Cap() > 2*bufferSize {
			b.in, b.out, b.unread = bytes.Buffer{}, nil, nil
		}
		if err := b.fill(b); err != nil {
			return 0, err
		}
		b.unread = b.out
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// event reads one frame of a watch, which starts with its length.
func (b *body) event(trim rewrite) error {
	var length [4]byte
	if _, err := io.ReadFull(b.source, length[:]); err != nil {
		return err
	}
	if _, err := io.CopyN(&b.in, b.source, int64(binary.BigEndian.Uint32(length[:]))); err != nil {
		return err
	}
	b.out = trim(append(b.out[:0], length[:]...), b.in.Bytes())
	binary.BigEndian.PutUint32(b.out, uint32(len(b.out)-len(length)))
	return nil
}
