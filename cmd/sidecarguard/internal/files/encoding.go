package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// asText gives a file as UTF-8 with \n for every line end. Byte-order marks
// stay, since joined files have them in the middle too.
func asText(raw io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(raw, bufferSize)
	start, err := r.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(start, []byte("\x1f\x8b")) || bytes.HasPrefix(start, []byte("PK\x03\x04")) {
		return nil, errors.New("this is a compressed file: unpack it first")
	}
	if wide, unit := wideEncoding(start); wide != nil {
		return &lineEnds{r: transform.NewReader(&wholeUnits{r: r, unit: unit}, wide.NewDecoder())}, nil
	}
	return &lineEnds{r: r}, nil
}

// wideEncoding tells UTF-16 and UTF-32 as YAML does: by the byte-order mark,
// or by the zero bytes of a first character that is ASCII.
func wideEncoding(start []byte) (wide encoding.Encoding, unit int) {
	if len(start) < 4 {
		start = append(bytes.Clone(start), "    "...)
	}
	switch s := string(start[:4]); {
	case s == "\x00\x00\x00\x00":
		return nil, 1
	case s == "\xff\xfe\x00\x00" || s[1:] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case s == "\x00\x00\xfe\xff" || s[:3] == "\x00\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case s[:2] == "\xff\xfe" || s[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	case s[:2] == "\xfe\xff" || s[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	}
	return nil, 1
}

// wholeUnits refuses half a character at the end, which a decoder would turn into U+FFFD.
type wholeUnits struct {
	r          io.Reader
	unit, rest int
}

func (w *wholeUnits) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if w.rest = (w.rest + n) % w.unit; errors.Is(err, io.EOF) && w.rest != 0 {
		err = errors.New("the file ends in the middle of a character: it is truncated")
	}
	return n, err
}

// lineEnds turns \r\n and \r into \n.
type lineEnds struct {
	r       io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			kept = append(kept, '\n')
		case b != '\n' || !l.afterCR:
			kept = append(kept, b)
		}
		l.afterCR = b == '\r'
	}
	return len(kept), err
}
