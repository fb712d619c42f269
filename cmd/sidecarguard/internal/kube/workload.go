package kube

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Workload is the object that a command's arguments name.
type Workload struct {
	Kind schema.GroupVersionKind
	client.ObjectKey
}

// SplitWorkload takes both of kubectl's forms: deploy/web and deploy web.
func SplitWorkload(args []string) (kind, name string, err error) {
	words := strings.Split(strings.Join(args, "/"), "/")
	if len(words) != 2 || words[0] == "" || words[1] == "" {
		return "", "", errors.New("name one workload as KIND/NAME, such as deploy/web")
	}
	return words[0], words[1], nil
}

// Workload reads KIND/NAME, in the namespace of -n or else of the context.
func (f *Flags) Workload(args []string) (Workload, error) {
	spelling, name, err := SplitWorkload(args)
	if err != nil {
		return Workload{}, err
	}
	namespace, err := f.Namespace()
	if err != nil {
		return Workload{}, err
	}
	kind, err := f.kind(spelling)
	return Workload{kind, client.ObjectKey{Namespace: namespace, Name: name}}, err
}

// kind reads a kind in any of kubectl's spellings: deploy, Deployment, deployments.apps.
func (f *Flags) kind(spelling string) (schema.GroupVersionKind, error) {
	var none schema.GroupVersionKind
	if err := f.connect(); err != nil {
		return none, err
	}
	cached := memory.NewMemCacheClient(f.client.discovery)
	groups, err := restmapper.GetAPIGroupResources(cached)
	if err != nil {
		return none, err
	}
	mapper := restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), cached, nil)
	f.client.mapper.discovered = mapper // so that the client need not ask again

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
