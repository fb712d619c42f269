// Package trim drops the bulk of pods, owners and nodes from the API server's
// protobuf responses before they are decoded. Decoding fields that nobody reads
// made most of a cold start's garbage.
package trim

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// fields says what to keep of a message, by the numbers in Kubernetes'
// generated.proto files, which never change. The rest is dropped.
type fields []rewrite

// rewrite appends what is to be kept of a field or a message to out.
type rewrite func(out, encoded []byte) []byte

var (
	// name, namespace, uid, resourceVersion, generation, the times of creation and deletion, labels, annotations and ownerReferences.
	metadata = within(fields{1: keep, 3: keep, 5: keep, 6: keep, 7: keep, 8: keep, 9: keep, 11: keep, 12: keep, 13: keep}.apply)
	named    = within(fields{1: keep}.apply)
	// name, state and restartCount.
	namedStatus = within(fields{1: keep, 2: keep, 5: keep}.apply)
	// state and restartCount.
	unnamedStatus = within(fields{2: keep, 5: keep}.apply)
	// phase, conditions, startTime, containerStatuses and initContainerStatuses.
	podStatus = within(fields{1: keep, 2: condition, 7: keep, 8: containerStatus, 10: namedStatus}.apply)
	// allocatable and conditions.
	nodeStatus = within(fields{2: keep, 4: condition}.apply)
	// An owner's whole template goes into its hash.
	owner = fields{1: metadata, 2: keep, 3: keep}.apply
	// replicas and minReadySeconds.
	idleReplicaSet = fields{1: metadata, 2: within(fields{1: keep, 4: keep}.apply), 3: keep}.apply

	withoutValues = newKinds(named)
)

// kinds has the rewrite of each kind that is trimmed.
type kinds map[string]rewrite

// newKinds takes the rewrite of a pod's environment variable.
func newKinds(env rewrite) kinds {
	// name, image, env and restartPolicy.
	container := within(fields{1: keep, 2: keep, 7: env, 24: keep}.apply)
	// volumes, containers, restartPolicy, serviceAccountName, nodeName, hostNetwork,
	// initContainers, automountServiceAccountToken and shareProcessNamespace.
	podSpec := within(fields{1: named, 2: container, 3: keep, 8: keep, 10: keep, 11: keep, 20: container, 21: keep, 27: keep}.apply)
	return kinds{
		"v1/Pod":             fields{1: metadata, 2: podSpec, 3: podStatus}.apply,
		"v1/Node":            fields{1: metadata, 2: keep, 3: nodeStatus}.apply,
		"apps/v1/Deployment": fields{1: metadata, 2: keep}.apply,
		"apps/v1/ReplicaSet": replicaSet,
		"batch/v1/Job":       owner,
	}
}

// envNamed keeps an environment variable whole if its name is wanted, and else only the name.
func envNamed(wanted func(name string) bool) rewrite {
	return func(out, field []byte) []byte {
		if wanted(string(find(content(field), 1))) {
			return keep(out, field)
		}
		return named(out, field)
	}
}

func (k kinds) watchEvent() rewrite {
	return fields{1: keep, 2: within(fields{1: within(k.envelope)}.apply)}.apply
}

func keep(out, field []byte) []byte { return append(out, field...) }

// replicaSet drops the template of a Deployment's old revision, of which each has up to ten.
func replicaSet(out, message []byte) []byte {
	var spec appsv1.ReplicaSetSpec
	var meta metav1.ObjectMeta
	if spec.Unmarshal(fields{1: keep}.apply(nil, find(message, 2))) != nil || ptr.Deref(spec.Replicas, 1) != 0 ||
		meta.Unmarshal(fields{13: keep}.apply(nil, find(message, 1))) != nil {
		return owner(out, message)
	}
	if parent := metav1.GetControllerOfNoCopy(&meta); parent == nil || parent.Kind != "Deployment" || parent.APIVersion != "apps/v1" {
		return owner(out, message)
	}
	return idleReplicaSet(out, message)
}

// condition keeps a pod's or a node's condition if it is Ready, or says why the pod is not scheduled.
func condition(out, field []byte) []byte {
	kind := find(content(field), 1)
	if string(kind) == "Ready" || string(kind) == "PodScheduled" && string(find(content(field), 2)) == "False" {
		return keep(out, field)
	}
	return out
}

// containerStatus keeps the name only of a container that is waiting.
func containerStatus(out, field []byte) []byte {
	if find(find(content(field), 2), 1) != nil {
		return namedStatus(out, field)
	}
	return unnamedStatus(out, field)
}

// within rewrites the message that a field holds.
func within(inner rewrite) rewrite {
	return func(out, field []byte) []byte {
		_, kind, tag := protowire.ConsumeTag(field)
		if kind != protowire.BytesType {
			return keep(out, field)
		}
		out = append(out, field[:tag]...)
		return prefixLength(inner(out, content(field)), len(out))
	}
}

// apply keeps whatever it cannot parse, for the real decoder to refuse.
func (f fields) apply(out, message []byte) []byte {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return keep(out, message)
		}
		if int(number) < len(f) && f[number] != nil {
			out = f[number](out, message[:size])
		}
		message = message[size:]
	}
	return out
}

// prefixLength puts the length of out[start:] before it.
func prefixLength(out []byte, start int) []byte {
	var length [10]byte
	return slices.Insert(out, start, protowire.AppendVarint(length[:0], uint64(len(out)-start))...)
}

// content is the value of a length-delimited field, or nil.
func content(field []byte) []byte {
	_, _, tag := protowire.ConsumeTag(field)
	value, _ := protowire.ConsumeBytes(field[max(0, tag):])
	return value
}

// find returns the value of a message's length-delimited field, or nil. As for the decoder, the last one counts.
func find(message []byte, wanted protowire.Number) (value []byte) {
	for {
		number, kind, size := protowire.ConsumeField(message)
		switch {
		case size < 0:
			return value
		case number == wanted && kind == protowire.BytesType:
			value = content(message)
		}
		message = message[size:]
	}
}

const magic = "k8s\x00"

func kindOf(unknown []byte) string {
	typeMeta := find(unknown, 1)
	return string(find(typeMeta, 1)) + "/" + string(find(typeMeta, 2))
}

// envelope rewrites an encoded object: a runtime.Unknown, which names its kind.
func (k kinds) envelope(out, encoded []byte) []byte {
	unknown, ok := bytes.CutPrefix(encoded, []byte(magic))
	inner := k[kindOf(unknown)]
	if !ok || inner == nil {
		return append(out, encoded...)
	}
	return fields{1: keep, 2: within(inner), 3: keep, 4: keep}.apply(append(out, magic...), unknown)
}
