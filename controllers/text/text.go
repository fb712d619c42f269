// Package text makes what comes from a cluster fit for messages and terminals.
package text

import (
	"fmt"
	"slices"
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
	const dots = "..."
	end := limit - len(dots)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + dots
}

// Quote sets off someone else's words, such as the API server's, inside a message.
func Quote(s string) string { return "“" + Clip(s, 500) + "”" }

// Some names the first few items, as they are, and counts the rest.
func Some(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// List is Some for a message that is stored: it names three items, and clips each to the length of a name.
func List(items []string) string {
	const most = 3
	items = slices.Clone(items)
	for i := range min(most, len(items)) {
		items[i] = Clip(items[i], 253)
	}
	return Some(items, most)
}

// Count gives "1 pod" or "2 pods".
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Sentences joins those that are not empty.
func Sentences(list ...string) string {
	return strings.Join(slices.DeleteFunc(list, func(sentence string) bool { return sentence == "" }), " ")
}
