package discover

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/cel"
)

// Place is where a pod may ask for an injection.
type Place string

// The places.
const (
	podAnnotation       Place = "annotation"
	podLabel            Place = "label"
	namespaceAnnotation Place = "namespace annotation"
	namespaceLabel      Place = "namespace label"
	accountAnnotation   Place = "ServiceAccount annotation"
	namespaceName       Place = "namespace"
	accountName         Place = "ServiceAccount"
)

// Key names a label or annotation, or is the name of a namespace or account.
type Key struct {
	Place Place
	Name  string
}

func (k Key) String() string { return strings.TrimSpace(string(k.Place) + " " + k.Name) }

// bookkeeping has the keys that Kubernetes sets, and by which nobody asks.
var bookkeeping = []string{
	corev1.LastAppliedConfigAnnotation, corev1.LabelMetadataName, "kubectl.kubernetes.io/restartedAt",
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
	"pod-template-generation", "controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name",
}

func (s *Sample) pairs(place Place) cel.Pairs {
	switch place {
	case podAnnotation:
		return s.Sent.Annotations
	case podLabel:
		return s.Sent.Labels
	case namespaceAnnotation:
		return s.In.Annotations
	case namespaceLabel:
		return s.In.Labels
	case accountAnnotation:
		return s.AccountAnnotations
	case namespaceName:
		return cel.NewPairs(map[string]string{"": s.Namespace})
	default:
		return cel.NewPairs(map[string]string{"": s.Namespace + "/" + s.Account})
	}
}

// value lets a pod's annotation outrank its namespace's, as inheritFromNamespace does.
func (s *Sample) value(key Key) (string, bool) {
	if own := s.Sent.Annotations.Get(key.Name); key.Place == namespaceAnnotation && own != "" {
		return own, true
	}
	return s.pairs(key.Place).Lookup(key.Name)
}

// keys lists the sample's keys in these places, those that look like a switch first.
func (s *Sample) keys(places ...Place) []Key {
	var switches, others []Key
	for _, place := range places {
		for name, value := range s.pairs(place).All() {
			switch {
			case slices.Contains(bookkeeping, name):
			case switchValue.MatchString(value):
				switches = append(switches, Key{place, name})
			default:
				others = append(others, Key{place, name})
			}
		}
	}
	return append(switches, others...)
}

var (
	switchValue = regexp.MustCompile(`^(?i:true|false|enabled?|disabled?|yes|no|on|off)$`)
	// plainValue is all that a draft quotes, since a longer annotation may hold anything.
	plainValue = regexp.MustCompile(`^[\w.-]{1,63}(/[\w.-]{1,63})?$`)
)

// maxValues is the schema's limit for an annotation.
const maxValues = 32

// optIn is a key with the values that ask. Without values, all do.
type optIn struct {
	Key
	values []string
}

// optInBy describes how the served samples that have a key use it. It lists
// their values if these are switches, or if that keeps an unserved sample out.
func optInBy(key Key, served, unserved []*Sample) optIn {
	var values []string
	for _, s := range served {
		if value, has := s.value(key); has {
			values = append(values, value)
		}
	}
	open, exact := optIn{Key: key}, optIn{key, distinct(values)}
	if len(exact.values) <= maxValues && every(exact.values, plainValue.MatchString) &&
		(every(exact.values, switchValue.MatchString) || len(where(unserved, exact.asks)) < len(where(unserved, open.asks))) {
		return exact
	}
	return open
}

func (o optIn) asks(s *Sample) bool {
	value, has := s.value(o.Key)
	switch {
	case len(o.values) > 0:
		return slices.Contains(o.values, value)
	case o.Place == podLabel || o.Place == namespaceLabel:
		return has
	}
	return value != "" && !strings.EqualFold(value, "false")
}
