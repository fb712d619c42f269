package version

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// A build without Git, or of a checkout without its tag, sets these by
// -ldflags "-X github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/version.release=v1.2.3".
var release, commit string

// Release is this program's version. It falls back to what Go recorded, and then to "devel".
func Release() string { return recorded().Version }

// Own is this program's version and commit.
func Own() v1alpha1.Build {
	build := recorded()
	if info, ok := debug.ReadBuildInfo(); ok && build.Commit == "" {
		build.Commit = downloadedCommit(moduleCache(), info.Main)
	}
	return build
}

func recorded() v1alpha1.Build {
	info, _ := debug.ReadBuildInfo()
	build := buildOf(cmp.Or(info, &debug.BuildInfo{}))
	return v1alpha1.Build{Version: cmp.Or(release, build.Version), Commit: cmp.Or(commit, build.Commit)}
}

func buildOf(info *debug.BuildInfo) v1alpha1.Build {
	build := v1alpha1.Build{Version: "devel"}
	if v := info.Main.Version; v != "" && v != "(devel)" {
		build.Version = v
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			build.Commit = setting.Value
		}
	}
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "vcs.modified", Value: "true"}) {
		build.Commit += "-dirty"
	}
	return build
}

// downloadedCommit is for `go install MODULE@VERSION`, which records the commit only in the module cache.
func downloadedCommit(cache string, main debug.Module) string {
	stem := filepath.Join(cache, "cache", "download", main.Path, "@v", main.Version)
	// A file that is missing leaves the commit unknown. The sum tells that the cache has this program's source.
	sum, _ := os.ReadFile(stem + ".ziphash")
	note, _ := os.ReadFile(stem + ".info")
	var download struct{ Origin struct{ Hash string } }
	if main.Sum == "" || string(sum) != main.Sum || json.Unmarshal(note, &download) != nil {
		return ""
	}
	return download.Origin.Hash
}

func moduleCache() string {
	home, _ := os.UserHomeDir()
	paths := append(filepath.SplitList(os.Getenv("GOPATH")), filepath.Join(home, "go"))
	return cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(paths[0], "pkg", "mod"))
}
