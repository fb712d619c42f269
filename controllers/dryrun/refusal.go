package dryrun

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxGenerateName is where the API server cuts a generateName, before it adds five characters.
const maxGenerateName = 58

// reworded is an error in other words.
type reworded struct {
	error
	words string
}

func (r reworded) Error() string { return r.words }
func (r reworded) Unwrap() error { return r.error }

// withoutRandomName keeps each quote of one refusal from being a new message.
func withoutRandomName(err error, generateName string) error {
	prefix := generateName[:min(len(generateName), maxGenerateName)]
	random := regexp.MustCompile(regexp.QuoteMeta(prefix) + `[b-df-hj-np-tv-xz24-9]{5}\b`)
	return reworded{err, random.ReplaceAllLiteralString(err.Error(), generateName)}
}

// sameRefusal tells whether two pods met the same refusal, which may name each
// pod, its owner and its namespace. One webhook may stand for many rules, so its name is not enough.
func sameRefusal(a, b error, pods ...*corev1.Pod) bool {
	if a == nil || b == nil {
		return false
	}
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name, pod.GenerateName, pod.OwnerReferences[0].Name, pod.Namespace)
	}
	slices.SortFunc(names, func(x, y string) int { return cmp.Compare(len(y), len(x)) })
	var pairs []string
	for _, name := range names {
		if name != "" {
			pairs = append(pairs, name, "")
		}
	}
	anonymous := strings.NewReplacer(pairs...)
	return anonymous.Replace(a.Error()) == anonymous.Replace(b.Error())
}
