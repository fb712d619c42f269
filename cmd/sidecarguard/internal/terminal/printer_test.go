package terminal

import (
	"strings"
	"testing"
)

func TestALongCellPadsNoOtherRow(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	var out strings.Builder
	p := NewPrinter(&out)
	p.Table([]string{"NAME", "PODS"}, [][]Cell{Cells(long, "1"), Cells("web-1", "2")})
	if err := p.Flush(); err != nil || out.String() != "NAME   PODS\n"+long+"  1\nweb-1  2\n" {
		t.Errorf("got %d bytes that begin with %.40q: %v", out.Len(), out.String(), err)
	}
}
