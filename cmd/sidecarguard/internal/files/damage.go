package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A fault in a file that the user named is an error. In a dump's folder, it costs only the object or else the
// file that has it, and Skipped tells whether that may have been one of ours.

// tolerateObject keeps the error of a value that parses, and is or may be one of our objects.
func (f *file) tolerateObject(cause error) error {
	if cause == nil || !f.mayBeForeign {
		return cause
	}
	if !f.damaged {
		f.fault, f.damaged = cause, true
	}
	return nil
}

// tolerateText keeps the error of text that cannot be read, cut or parsed.
func (f *file) tolerateText(ctx context.Context, cause error) error {
	if cause == nil || !f.mayBeForeign || ctx.Err() != nil {
		return cause
	}
	if f.fault == nil {
		f.fault, f.damaged = cause, f.mayHoldObjects(ctx)
	}
	return ctx.Err()
}

// Each sign begins with a fixed word, which makes the search for it fast.
const colon, comma = `["']?\s*:\s*["']?`, `["']?[\s,]*["']?`

var (
	signsOfObjects = []*regexp.Regexp{
		regexp.MustCompile(`containers` + colon + `[-\[]`),
		// Where a name or namespace follows, it is only a reference to such an object, as in an Event.
		regexp.MustCompile(`kind` + colon + `(` + strings.Join(slices.DeleteFunc(slices.Clone(readKindNames), func(kind string) bool { return kind == "List" }), "|") +
			`)(List)?\b` + comma + `([^n\s,"']|\z)`),
		// A List that gives its kind first does not show whether its end was lost.
		regexp.MustCompile(`kind` + colon + `List\b(?s:.{0,200})items` + colon),
	}
	// signsOfCut has what kubectl writes first, each with what must then follow.
	signsOfCut = [...][2]*regexp.Regexp{
		{regexp.MustCompile(`apiVersion` + colon + `(apps/|batch/)?v1\b`), regexp.MustCompile(`kind` + colon + `\w`)},
		{regexp.MustCompile(`apiVersion` + colon + `v1` + comma + `items` + colon), regexp.MustCompile(`kind` + colon + `\w*List\b`)},
	}
)

// mayHoldObjects tells whether a file that does not parse may have, or have lost, an object of a kind that is read.
// Anything may be behind a zero byte, and in what cannot be looked at.
func (f *file) mayHoldObjects(ctx context.Context) bool {
	raw, err := f.open()
	if err != nil {
		return true
	}
	defer func() { _ = raw.Close() }()
	const overlap = 1 << 10
	var seen [len(signsOfCut)][2]bool
	r := bufio.NewReaderSize(asText(raw), bufferSize)
	for read := int64(0); read <= defaultLimits.file && ctx.Err() == nil; read += bufferSize - overlap {
		window, err := r.Peek(bufferSize)
		if bytes.IndexByte(window, 0) >= 0 || slices.ContainsFunc(signsOfObjects, func(sign *regexp.Regexp) bool { return sign.Match(window) }) {
			return true
		}
		for i, signs := range signsOfCut {
			for j, sign := range signs {
				seen[i][j] = seen[i][j] || sign.Match(window)
			}
		}
		if err != nil {
			return !errors.Is(err, io.EOF) || slices.Contains(seen[:], [2]bool{true, false})
		}
		_, _ = r.Discard(bufferSize - overlap) // which Peek has buffered
	}
	return true
}
