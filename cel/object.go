package cel

import (
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Pairs is an immutable set of labels or annotations, in a fraction of a map's
// memory. It satisfies labels.Labels. It is nil only where the object has none at all.
type Pairs struct{ sorted []pair }

type pair struct{ key, value string }

// NewPairs copies a map.
func NewPairs(m map[string]string) Pairs {
	if len(m) == 0 {
		return Pairs{}
	}
	sorted := make([]pair, 0, len(m))
	for k, v := range m {
		sorted = append(sorted, pair{k, v})
	}
	slices.SortFunc(sorted, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	return Pairs{sorted}
}

func (p Pairs) find(key string) (int, bool) {
	return slices.BinarySearchFunc(p.sorted, key, func(e pair, k string) int { return strings.Compare(e.key, k) })
}

// Lookup returns a key's value and whether it is present.
func (p Pairs) Lookup(key string) (string, bool) {
	if i, ok := p.find(key); ok {
		return p.sorted[i].value, true
	}
	return "", false
}

// Get returns a key's value, or "".
func (p Pairs) Get(key string) string {
	value, _ := p.Lookup(key)
	return value
}

// Has tells whether a key is present.
func (p Pairs) Has(key string) bool {
	_, ok := p.find(key)
	return ok
}

// All yields the pairs in key order.
func (p Pairs) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, e := range p.sorted {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// With returns the pairs with one key set.
func (p Pairs) With(key, value string) Pairs {
	rest := p.Without(key)
	i, _ := rest.find(key)
	return Pairs{slices.Insert(rest.sorted, i, pair{key, value})}
}

// Without returns the pairs less one key.
func (p Pairs) Without(key string) Pairs {
	rest := slices.DeleteFunc(slices.Clone(p.sorted), func(e pair) bool { return e.key == key })
	if len(rest) == 0 {
		return Pairs{}
	}
	return Pairs{rest}
}

// Equal tells whether both hold the same pairs.
func (p Pairs) Equal(other Pairs) bool {
	shared := len(p.sorted) > 0 && len(p.sorted) == len(other.sorted) && &p.sorted[0] == &other.sorted[0]
	return shared || (p.sorted == nil) == (other.sorted == nil) && slices.Equal(p.sorted, other.sorted)
}

// sharing returns the same pairs, held in like's memory wherever they agree.
func (p Pairs) sharing(like Pairs) Pairs {
	if p.Equal(like) {
		return like
	}
	shared := slices.Clone(p.sorted)
	for i, e := range shared {
		if j, ok := like.find(e.key); ok {
			shared[i].key = like.sorted[j].key
			if e.value == like.sorted[j].value {
				shared[i].value = like.sorted[j].value
			}
		}
	}
	return Pairs{shared}
}

// Namespace is what an expression may read of a namespace. It must not be changed once a rule has seen it.
type Namespace struct {
	Name        string
	Labels      Pairs
	Annotations Pairs
	// Accounts has the annotations of those of its ServiceAccounts that have any, or is nil
	// where they are not known. Only serviceAccountAnnotation reads it.
	Accounts map[string]Pairs
}

// NewNamespace keeps the readable part of a namespace.
func NewNamespace(meta *metav1.ObjectMeta) *Namespace {
	return &Namespace{Name: meta.Name, Labels: NewPairs(meta.Labels), Annotations: NewPairs(meta.Annotations)}
}

// Object is what an expression may read of a pod or a Deployment. It is immutable.
type Object struct {
	Labels      Pairs
	Annotations Pairs
	spec        *podSpec
}

type podSpec struct {
	containers, initContainers   []container
	volumes                      nameList
	serviceAccountName           string
	automountServiceAccountToken *bool
	shareProcessNamespace        *bool
	hostNetwork                  bool
}

type container struct {
	name, image, restartPolicy string
	env                        nameList
}

// nameList holds names, each ended by a NUL, which no name may contain.
// One string costs a fraction of a slice of them.
type nameList string

func (l nameList) split() []string {
	if l == "" {
		return nil
	}
	return strings.Split(string(l[:len(l)-1]), "\x00")
}

// Admission names each pod's token volume with this prefix and five random characters.
const (
	tokenVolumePrefix = "kube-api-access-"
	tokenVolume       = tokenVolumePrefix + "xxxxx"
)

// volumeNames gives every token volume one name, or no two replicas could share their record.
func volumeNames(volumes []corev1.Volume) nameList {
	names := make([]byte, 0, 256)
	for i := range volumes {
		name := volumes[i].Name
		if len(name) == len(tokenVolume) && strings.HasPrefix(name, tokenVolumePrefix) {
			name = tokenVolume
		}
		names = append(append(names, name...), 0)
	}
	return nameList(names)
}

// NewObject keeps the readable part of a pod, or of a Deployment given its own
// metadata and its template's spec.
func NewObject(meta *metav1.ObjectMeta, spec *corev1.PodSpec) Object {
	return Object{
		Labels:      NewPairs(meta.Labels),
		Annotations: NewPairs(meta.Annotations),
		spec: &podSpec{
			containers:                   newContainers(spec.Containers),
			initContainers:               newContainers(spec.InitContainers),
			volumes:                      volumeNames(spec.Volumes),
			serviceAccountName:           spec.ServiceAccountName,
			automountServiceAccountToken: spec.AutomountServiceAccountToken,
			shareProcessNamespace:        spec.ShareProcessNamespace,
			hostNetwork:                  spec.HostNetwork,
		},
	}
}

func newContainers(full []corev1.Container) []container {
	if len(full) == 0 {
		return nil
	}
	kept := make([]container, len(full))
	var buffer [512]byte
	for i := range full {
		c := &full[i]
		env := buffer[:0]
		for j := range c.Env {
			env = append(append(env, c.Env[j].Name...), 0)
		}
		kept[i] = container{c.Name, c.Image, string(ptr.Deref(c.RestartPolicy, "")), nameList(env)}
	}
	return kept
}

// Images yields the name and image of each container, then of each init container.
func (o Object) Images() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, list := range [][]container{o.spec.containers, o.spec.initContainers} {
			for _, c := range list {
				if !yield(c.name, c.image) {
					return
				}
			}
		}
	}
}

// Image returns the image of the container or init container of that name.
func (o Object) Image(name string) (string, bool) {
	for n, image := range o.Images() {
		if n == name {
			return image, true
		}
	}
	return "", false
}

// HasContainersOf tells whether it has a container or init container of each name that the other has.
func (o Object) HasContainersOf(other Object) bool {
	for name := range other.Images() {
		if _, found := o.Image(name); !found {
			return false
		}
	}
	return true
}

// Equal tells whether every requirement must judge both alike.
func (o Object) Equal(other Object) bool {
	return o.Labels.Equal(other.Labels) && o.Annotations.Equal(other.Annotations) && o.spec.equal(other.spec)
}

// Sharing returns an equal object that uses like's memory wherever they agree,
// so that a replica costs only what sets it apart.
func (o Object) Sharing(like Object) Object {
	o.Labels, o.Annotations = o.Labels.sharing(like.Labels), o.Annotations.sharing(like.Annotations)
	if o.spec.equal(like.spec) {
		o.spec = like.spec
	} else {
		// A pod has more than its template, and some webhooks name a volume after their pod.
		spec := *o.spec
		spec.containers = sharingContainers(spec.containers, like.spec.containers)
		spec.initContainers = sharingContainers(spec.initContainers, like.spec.initContainers)
		o.spec = &spec
	}
	return o
}

func sharingContainers(own, like []container) []container {
	if slices.Equal(own, like) {
		return like
	}
	shared := slices.Clone(own)
	for i := range min(len(own), len(like)) {
		if own[i] == like[i] {
			shared[i] = like[i]
		}
	}
	return shared
}

func (s *podSpec) equal(other *podSpec) bool {
	return s == other || s.hostNetwork == other.hostNetwork && s.volumes == other.volumes &&
		s.serviceAccountName == other.serviceAccountName &&
		ptr.Equal(s.automountServiceAccountToken, other.automountServiceAccountToken) &&
		ptr.Equal(s.shareProcessNamespace, other.shareProcessNamespace) &&
		slices.Equal(s.containers, other.containers) &&
		slices.Equal(s.initContainers, other.initContainers)
}
