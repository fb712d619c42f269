package golden_test

import (
	. "github.com/onsi/ginkgo/v2"
)

const (
	manifests = " --from testdata/input/manifests.yaml"
	// proposed has requirements that are not in the cluster.
	proposed = " -f testdata/input/proposed.yaml"
	tenant   = " --as tenant"
)

// andJSON follows each command line with the same for JSON.
func andJSON(lines ...string) (both []string) {
	for _, line := range lines {
		both = append(both, line, line+" -o json")
	}
	return both
}

func pinned(name string, lines ...string) TableEntry { return Entry(name, name, lines) }

var _ = DescribeTable("prints its golden output", expectPinned,
	pinned("status", append(andJSON("status -A", "status -n calm", "status", "status -n billing"+tenant), "status -A --all")...),
	pinned("doctor", andJSON("doctor", "doctor mesh", "doctor absent", "doctor"+tenant)...),
	pinned("discover", "discover", "discover -o yaml", "discover -n calm", "discover -n billing", "discover -n billing"+tenant),

	pinned("plan", andJSON("plan", "plan -n calm", "plan -n billing"+tenant+proposed)...),
	pinned("plan-what-if", andJSON("plan --mode Auto --action DenyOnceVerified", "plan -n shop --mode Evict --action Warn", "plan"+proposed)...),
	pinned("plan-outdated", andJSON("plan -n calm --outdated", "plan -n shop --outdated")...),
	pinned("plan-cold-start", andJSON("plan --cold-start", "plan --cold-start --action Warn"+proposed, "plan --cold-start"+tenant)...),
	pinned("plan-from", andJSON("plan -n shop"+manifests, "plan -n shop"+manifests+proposed)...),
	pinned("plan-offline", andJSON("plan --offline"+manifests, "plan --offline -n shop"+manifests+proposed)...),

	pinned("explain-compliant", andJSON("explain deploy/good -n shop", "explain cronjob/nightly -n shop", "explain deploy/quiet -n shop --all",
		"explain deploy/misplaced -n shop", "explain deploy/excepted -n shop")...),
	pinned("explain-violating", andJSON("explain deploy/web -n shop", "explain pod/db-0 -n shop", "explain ds/agent -n shop", "explain job/migrate -n shop",
		"explain rs/legacy -n shop", "explain pod/bare -n shop", "explain deploy/held -n shop", "explain deploy/ledger -n billing")...),
	pinned("explain-admission", andJSON("explain deploy/blocked -n billing", "explain deploy/store -n injectors", "explain deploy/spared -n emergency")...),
	pinned("explain-proposed", andJSON("explain deploy/web -n shop --all"+proposed, "explain pod/bare -n shop"+proposed, "explain deploy/held -n shop"+proposed,
		"explain sts/db -n shop"+proposed, "explain deploy/store -n injectors"+proposed, "explain deploy/web -n shop --all --preset istio,vault")...),
	pinned("explain-tenant", andJSON("explain deploy/blocked -n billing"+tenant, "explain deploy/ledger -n billing"+tenant, "explain deploy/absent -n billing"+tenant)...),

	pinned("scan", andJSON("scan --installed", "scan", "scan -n shop"+proposed, "scan"+manifests)...),
)
