// Package text makes what comes from a cluster fit for messages and terminals.
package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean spells out whatever does not print, so that it cannot drive a terminal or break a line.
func Clean(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

// Clip cleans s and cuts it to at most limit bytes, between characters.
func Clip(s string, limit int) string {
	s = Clean(s[:min(len(s), limit+utf8.UTFMax)])
	if len(s) <= limit {
		return s
	}
	const mark = "..."
	end := limit - len(mark)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + mark
}

// Quote sets off someone else's words, such as the API server's, inside a message.
func Quote(s string) string { return "“" + Clip(s, 500) + "”" }

// List names the first few items and counts the rest.
func List(items []string) string {
	const most = 3
	shown := make([]string, 0, most)
	for _, item := range items[:min(most, len(items))] {
		shown = append(shown, Clip(item, 253))
	}
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(items)-most)
	}
	return strings.Join(shown, ", ")
}

// Count gives "1 pod" or "2 pods".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
