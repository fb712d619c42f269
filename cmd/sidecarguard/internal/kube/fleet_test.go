package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
)

type found struct {
	Fleet
	members    []string
	incomplete error
}

func (f *found) Violated() bool    { return false }
func (f *found) Incomplete() error { return f.incomplete }

func merge(r Fleet, members []Member[*found]) *found {
	all := &found{Fleet: r}
	for _, m := range members {
		all.members = append(all.members, m.Name)
	}
	return all
}

// flagsFor has the contexts east and west, which answer, and silent, which never does.
func flagsFor(t *testing.T, args ...string) *Flags {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/silent") {
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: west,
clusters: [{name: up, cluster: {server: %q}}, {name: silent, cluster: {server: %q}}],
contexts: [{name: west, context: {cluster: up, namespace: w}}, {name: east, context: {cluster: up, namespace: e}}, {name: silent, context: {cluster: silent}}]}`,
		server.URL, server.URL+"/silent")
	cmd := &cobra.Command{}
	flags := AddFleetFlags(cmd, "")
	if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), cmd.ParseFlags(append(args, "--kubeconfig", path))); err != nil {
		t.Fatal(err)
	}
	return flags
}

func TestClustersAreReadAtOnceAndASilentOneHidesNone(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	got, err := ReadClusters(t.Context(), flagsFor(t, "--all-contexts", "--request-timeout", "2s"), func(_ context.Context, cluster *Flags) (*found, error) {
		both.Done()
		both.Wait()
		namespace, err := cluster.Namespace()
		return &found{incomplete: errors.New("in " + namespace)}, err
	}, merge)
	if err != nil || strings.Join(got.members, " ") != "east west" {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, want := range []string{"east could not be judged in full: in e", "silent could not be read", "west could not be judged in full: in w"} {
		if err := got.AnyIncomplete(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestWhichClustersTheFlagsName(t *testing.T) {
	for args, want := range map[string]string{
		"":                              "one: w",
		"--context east":                "one: e",
		"--context east --context east": "fleet: east",
		"--context west --context east": "fleet: west east",
		"--context west --context typo": `fleet: west cluster typo could not be read: reading the kubeconfig: context "typo" does not exist`,
		"--context east --all-contexts": "give either --context or --all-contexts",
		"--all-contexts --token secret": "--token would hold for every cluster: give one --context with it",
		"--all-contexts --cluster up":   "--cluster would hold for every cluster: give one --context with it",
	} {
		result, err := ReadClusters(t.Context(), flagsFor(t, strings.Fields(args)...), func(_ context.Context, cluster *Flags) (*found, error) {
			namespace, err := cluster.Namespace()
			return &found{members: []string{namespace}}, err
		}, merge)
		got := oneLine(err)
		if err == nil {
			got = map[bool]string{false: "one: ", true: "fleet: "}[result.IsFleet()] + strings.Join(append(result.members, oneLine(result.AnyIncomplete())), " ")
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
}
