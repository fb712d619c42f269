package trim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// errMalformed is for protobuf that no API server sends. The items that were read from it cannot be trusted.
var errMalformed = errors.New("the list's protobuf is malformed")

// page reads a whole response. A list is trimmed an item at a time, since it may be megabytes long.
func (b *body) page() error {
	const headSize = 128 // enough for the kind and the list's length
	head, err := b.source.Peek(headSize)
	if err != nil && (len(head) == 0 || !errors.Is(err, io.EOF)) {
		return err
	}
	b.out = b.out[:0]
	item, start, listStart, length := b.kinds.listIn(head)
	if item != nil {
		b.out = append(b.out, head[:start]...)
		_, _ = b.source.Discard(listStart) // it has been peeked at
		if err := b.items(length, item); err != nil {
			return err
		}
		b.out = prefixLength(b.out, start)
		b.in.Reset()
	}
	if _, err := b.in.ReadFrom(b.source); err != nil {
		return err
	}
	if item != nil && !onlyEncoding(b.in.Bytes()) {
		return errMalformed
	}
	b.out = b.kinds.envelope(b.out, b.in.Bytes())
	b.fill = func(*body) error { return io.EOF }
	return nil
}

// onlyEncoding tells that nothing but contentEncoding and contentType follows a list. Another kind or list would replace it.
func onlyEncoding(rest []byte) bool {
	for len(rest) > 0 {
		number, _, size := protowire.ConsumeField(rest)
		if size < 0 || number <= 2 {
			return false
		}
		rest = rest[size:]
	}
	return true
}

// listIn looks for the start of a list of a kind that is trimmed. It returns
// the rewrite for its items or nil, where its length starts and ends, and that length.
func (k kinds) listIn(head []byte) (item rewrite, start, end int, length uint64) {
	unknown, isEnvelope := bytes.CutPrefix(head, []byte(magic))
	kind, isList := strings.CutSuffix(kindOf(unknown), "List")
	first, _, size := protowire.ConsumeField(unknown)
	if !isEnvelope || !isList || first != 1 {
		return nil, 0, 0, 0
	}
	second, wireType, tag := protowire.ConsumeTag(unknown[size:])
	if second != 2 || wireType != protowire.BytesType {
		return nil, 0, 0, 0
	}
	start = len(magic) + size + tag
	length, size = protowire.ConsumeVarint(head[start:])
	if size < 0 {
		return nil, 0, 0, 0
	}
	return k[kind], start, start + size, length
}

// items trims the fields of a list, all of which are length-delimited.
func (b *body) items(length uint64, item rewrite) error {
	const itemsField = 2
	list := fields{1: keep, itemsField: within(item)}
	var diverted []byte
	for length > 0 {
		head, err := b.source.Peek(int(min(length, 2*binary.MaxVarintLen64)))
		if err != nil {
			return cutShort(err)
		}
		number, kind, tagSize := protowire.ConsumeTag(head)
		size, sizeSize := protowire.ConsumeVarint(head[max(0, tagSize):])
		if tagSize < 0 || sizeSize < 0 {
			return errMalformed
		}
		length -= uint64(tagSize + sizeSize)
		if kind != protowire.BytesType || size > min(length, math.MaxInt32) {
			return errMalformed
		}
		length -= size
		b.in.Reset()
		if _, err := io.CopyN(&b.in, b.source, int64(tagSize+sizeSize)+int64(size)); err != nil {
			return cutShort(err)
		}
		if b.take == nil || number != itemsField {
			b.out = list.apply(b.out, b.in.Bytes())
			continue
		}
		diverted = item(diverted[:0], content(b.in.Bytes()))
		if err := b.take(diverted); err != nil {
			return err
		}
	}
	return nil
}

// cutShort is never io.EOF, which would pass for the end of a whole response.
func cutShort(err error) error { return errors.Join(io.ErrUnexpectedEOF, err) }
