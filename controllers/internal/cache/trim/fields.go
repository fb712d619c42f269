// Package trim drops the bulk of pods, owners and nodes from the API server's
// protobuf responses before they are decoded. Decoding fields that nobody reads
// made most of a cold start's garbage.
package trim

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields says what to do with the fields of a message, by their numbers in
// Kubernetes' generated.proto files, which never change. The rest are kept.
type fields map[protowire.Number]rewrite

// rewrite appends what is to be kept of a message to out. A nil one drops the field.
type rewrite func(out, message []byte) []byte

var (
	// Dropped: managedFields.
	metadata = fields{17: nil}.apply
	// Dropped: command, args, ports, env's values, resources, volumeMounts, probes, lifecycle,
	// the termination message's path and policy, imagePullPolicy, securityContext and envFrom.
	container = fields{
		3: nil, 4: nil, 6: nil, 7: fields{2: nil, 3: nil}.apply, 8: nil, 9: nil, 10: nil, 11: nil, 12: nil, 13: nil, 14: nil, 15: nil, 19: nil, 20: nil, 22: nil,
	}.apply
	// Dropped: the volumes' sources, securityContext, affinity, tolerations and topologySpreadConstraints.
	podSpec = fields{1: fields{2: nil}.apply, 2: container, 14: nil, 18: nil, 20: container, 22: nil, 33: nil}.apply
	// Kept: state and restartCount.
	containerStatus = fields{1: nil, 3: nil, 6: nil, 7: nil, 8: nil, 10: nil, 11: nil, 12: nil, 13: nil, 14: nil, 15: nil}.apply
	// Dropped: the addresses, allocatedResources and resources.
	podStatus = fields{5: nil, 6: nil, 8: containerStatus, 10: containerStatus, 12: nil, 16: nil, 19: nil, 20: nil}.apply
	// Dropped: images.
	nodeStatus = fields{8: nil}.apply
	// An owner's whole template goes into its hash.
	owner = fields{1: metadata}.apply

	kinds = map[string]rewrite{
		"Pod":        fields{1: metadata, 2: podSpec, 3: podStatus}.apply,
		"Node":       fields{1: metadata, 3: nodeStatus}.apply,
		"Deployment": owner, "ReplicaSet": owner, "Job": owner,
	}

	watchEvent = fields{2: fields{1: envelope}.apply}.apply
)

// apply keeps whatever it cannot parse, for the real decoder to refuse.
func (f fields) apply(out, message []byte) []byte {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return append(out, message...)
		}
		field := message[:size]
		message = message[size:]
		switch inner, listed := f[number]; {
		case !listed || kind != protowire.BytesType:
			out = append(out, field...)
		case inner != nil:
			out = protowire.AppendTag(out, number, kind)
			start := len(out)
			out = prefixLength(inner(out, content(field)), start)
		}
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

// find returns the value of a message's length-delimited field, or nil.
func find(message []byte, wanted protowire.Number) []byte {
	for {
		number, kind, size := protowire.ConsumeField(message)
		switch {
		case size < 0:
			return nil
		case number == wanted && kind == protowire.BytesType:
			return content(message)
		}
		message = message[size:]
	}
}

const magic = "k8s\x00"

func kindOf(unknown []byte) string { return string(find(find(unknown, 1), 2)) }

// envelope rewrites an encoded object: a runtime.Unknown, which names its kind.
func envelope(out, encoded []byte) []byte {
	unknown, ok := bytes.CutPrefix(encoded, []byte(magic))
	inner := kinds[kindOf(unknown)]
	if !ok || inner == nil {
		return append(out, encoded...)
	}
	return fields{2: inner}.apply(append(out, magic...), unknown)
}
