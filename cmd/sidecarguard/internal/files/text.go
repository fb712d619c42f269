package files

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errZeroByte = errors.New("this is not YAML or JSON text: it holds a zero byte, as compressed files, UTF-32, " +
	"and UTF-16 without a byte-order mark do: unpack it, or save as UTF-8")

// asText gives a file as UTF-8 with \n for every line end. Nop lets invalid
// bytes through to be refused, where a UTF-8 decoder would hide them.
func asText(raw io.Reader) io.Reader {
	return &lineEnds{r: transform.NewReader(raw, unicode.BOMOverride(transform.Nop))}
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
