package world

import (
	"slices"
	"strings"
	"testing"
)

const seeds = 300

func TestASeedMakesOneWorld(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(seeds) {
		told := New(seed, 2).String()
		if again := New(seed, 2).String(); again != told {
			t.Fatalf("seed %d made two worlds:\n%s\n%s", seed, told, again)
		}
		_, told, _ = strings.Cut(told, "\n")
		if seen[told] {
			t.Fatalf("seed %d made the world of an earlier seed", seed)
		}
		seen[told] = true
	}
}

func TestEverythingOccurs(t *testing.T) {
	var all strings.Builder
	for seed := range uint64(seeds) {
		all.WriteString(New(seed, 1).String())
	}
	wanted := []string{
		"is dedicated", "has 0m to spare", "a quota", "Pod Security", "A validator", "for its own namespace", "in order to start", "belongs to", "A budget over",
		string(Stop), string(ByLabel), string(ByNamespace), "action: Deny", "mode: Restart", "probe: Canary", "dependsOn", "evictOwners",
		"trust in " + string(InEnv), "trust in " + string(InAnnotation), string(Nonce), string(PodName), string(Rotate) + "\n", string(RotateAndRestart),
		"onOutdated: Ignore, compare", "onOutdated: Report, compare", "onOutdated: Heal, compare",
		"namespace shop " + string(Request), "dated " + string(Now), string(Expired), string(FarAhead), string(Unreadable), "withdrawn",
	}
	for _, kind := range slices.Concat(outages, sideShows, rareShows) {
		wanted = append(wanted, string(kind))
	}
	for _, kind := range []Kind{Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Rollout, PodSet, Job, CronJob, Pod, Step} {
		wanted = append(wanted, "  "+string(kind)+" ")
	}
	for _, trait := range []Trait{Spread, Apart, HostPort, Dedicated, EmptyDir, TmpDir, LocalVolume, ZonalVolume, Recreate, NoSurge, OnDelete, Parallel, NeedsSidecar, DoNotHeal, MinReady, Priority, Giant} {
		wanted = append(wanted, "has "+string(trait))
	}
	for _, words := range wanted {
		if !strings.Contains(all.String(), words) {
			t.Errorf("no world of %d says %q", seeds, words)
		}
	}
}

func TestAWorldCanBePlayed(t *testing.T) {
	for seed := range uint64(seeds) {
		w := New(seed, 1+int(seed%30))
		for _, l := range w.Workloads {
			if w.Workload(l.Name) != l || l.BornBare > l.Replicas {
				t.Fatalf("seed %d: %s has a namesake, or more bare pods than pods", seed, l)
			}
		}
		for _, n := range w.Namespaces {
			if w.Namespace(n.Name) != n {
				t.Fatalf("seed %d: namespace %s has a namesake", seed, n.Name)
			}
		}
		for _, e := range w.History {
			if e.At+e.Lasts > w.Length {
				t.Fatalf("seed %d: this outlasts the history: %s", seed, e)
			}
		}
	}
}
