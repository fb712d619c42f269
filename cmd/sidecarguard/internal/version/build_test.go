package version

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func TestBuildOf(t *testing.T) {
	revision, modified := debug.BuildSetting{Key: "vcs.revision", Value: "abc"}, debug.BuildSetting{Key: "vcs.modified", Value: "true"}
	for want, info := range map[v1alpha1.Build]*debug.BuildInfo{
		{Version: "devel"}:                             {Main: debug.Module{Version: "(devel)"}},
		{Version: "v1.2.3"}:                            {Main: debug.Module{Version: "v1.2.3"}},
		{Version: "v1.2.3", Commit: "abc"}:             {Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{revision}},
		{Version: "v1.2.3+dirty", Commit: "abc-dirty"}: {Main: debug.Module{Version: "v1.2.3+dirty"}, Settings: []debug.BuildSetting{modified, revision}},
	} {
		g := NewWithT(t)
		g.Expect(buildOf(info)).To(Equal(want))
		g.Expect(v1alpha1.BuildOfHolder(want.Holder("pod_uid"))).To(Equal(want))
	}
	NewWithT(t).Expect(v1alpha1.BuildOfHolder("pod_uid")).To(BeZero())
}

func TestDownloadedCommitIsOfThisProgramsSource(t *testing.T) {
	g, cache := NewWithT(t), t.TempDir()
	dir := filepath.Join(cache, "cache", "download", "example.com", "m", "@v")
	g.Expect(os.MkdirAll(dir, 0o750)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "v1.0.0.ziphash"), []byte("h1:a"), 0o600)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "v1.0.0.info"), []byte(`{"Origin": {"Hash": "abc"}}`), 0o600)).To(Succeed())

	g.Expect(downloadedCommit(cache, debug.Module{Path: "example.com/m", Version: "v1.0.0", Sum: "h1:a"})).To(Equal("abc"))
	g.Expect(downloadedCommit(cache, debug.Module{Path: "example.com/m", Version: "v1.0.0", Sum: "h1:moved-tag"})).To(BeEmpty())
	g.Expect(downloadedCommit(cache, debug.Module{Path: "example.com/m", Version: "v2.0.0", Sum: "h1:a"})).To(BeEmpty())
}
