package kube

import (
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
)

// Kind reads a kind in any of kubectl's spellings: deploy, Deployment, deployments.apps.
func (f *Flags) Kind(spelling string, warnings io.Writer) (schema.GroupVersionKind, error) {
	var none schema.GroupVersionKind
	config, err := f.Config(warnings)
	if err != nil {
		return none, err
	}
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return none, err
	}
	cached := memory.NewMemCacheClient(direct)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)

	versioned, plain := schema.ParseResourceArg(strings.ToLower(spelling))
	if versioned != nil {
		if kind, err := mapper.KindFor(*versioned); err == nil {
			return kind, nil
		}
	}
	kind, err := mapper.KindFor(plain.WithVersion(""))
	if meta.IsNoMatchError(err) {
		return none, fmt.Errorf("the cluster has no kind %q", spelling)
	}
	return kind, err
}
