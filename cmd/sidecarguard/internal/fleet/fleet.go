// Package fleet is about to be deleted. Use kube.
package fleet

import (
	"context"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
)

// Result is kube.Fleet.
type Result = kube.Fleet

// Member is kube.Member.
type Member[T any] = kube.Member[T]

// Label is kube.Label.
var Label = kube.Label

// Read is kube.ReadClusters.
func Read[T kube.Findings](ctx context.Context, flags *kube.Flags, read func(context.Context, *kube.Flags) (T, error), merge func(Result, []Member[T]) T) (T, error) {
	return kube.ReadClusters(ctx, flags, read, merge)
}
