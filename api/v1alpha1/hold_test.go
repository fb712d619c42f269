package v1alpha1_test

import (
	"testing"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func TestParseHold(t *testing.T) {
	for value, want := range map[string]string{
		"": "none", "false": "none", "False": "none",
		"true": "no end", "ticket-7": "no end", "2027-02-30": "no end", "2027-01-31T18:00:00": "no end",
		"2027-12-31":                "2028-01-01T00:00:00Z",
		"2027-01-31T18:00:00+01:00": "2027-01-31T17:00:00Z",
	} {
		got := "none"
		if held, until := v1alpha1.ParseHold(value); !until.IsZero() {
			got = until.UTC().Format(time.RFC3339)
		} else if held {
			got = "no end"
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
}
