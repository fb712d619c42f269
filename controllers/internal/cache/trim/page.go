package trim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// page reads a whole response. A list is trimmed an item at a time, since it may be megabytes long.
func (b *body) page() error {
	const headSize = 128 // enough for the kind and the list's length
	head, err := b.source.Peek(headSize)
	if err != nil && (len(head) == 0 || !errors.Is(err, io.EOF)) {
		return err
	}
	b.out = b.out[:0]
	if item, start, listStart, length := listIn(head); item != nil {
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
	b.out = envelope(b.out, b.in.Bytes())
	b.fill = func(*body) error { return io.EOF }
	return nil
}

// listIn looks for the start of a list of a kind that is trimmed. It returns
// the rewrite for its items or nil, where its length starts and ends, and that length.
func listIn(head []byte) (item rewrite, start, end int, length uint64) {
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
	if length, size = protowire.ConsumeVarint(head[start:]); size < 0 {
		return nil, 0, 0, 0
	}
	return kinds[kind], start, start + size, length
}

// items trims the fields of a list, all of which are length-delimited.
func (b *body) items(length uint64, item rewrite) error {
	const itemsField = 2
	list := fields{1: keep, itemsField: within(item)}
	var diverted []byte
	for length > 0 {
		tag, tagErr := binary.ReadUvarint(b.source)
		size, sizeErr := binary.ReadUvarint(b.source)
		b.in.Reset()
		b.in.Write(protowire.AppendVarint(protowire.AppendVarint(b.in.AvailableBuffer(), tag), size))
		_, err := io.CopyN(&b.in, b.source, int64(min(size, length)))
		if err := errors.Join(tagErr, sizeErr, err); err != nil {
			// Not io.EOF, which would pass for the end of a whole response.
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
		length -= min(length, uint64(b.in.Len()))
		if b.take == nil || tag != protowire.EncodeTag(itemsField, protowire.BytesType) {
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
