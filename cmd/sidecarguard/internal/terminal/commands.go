package terminal

import (
	"regexp"
	"slices"
	"strings"
)

// Commands spells the commands that output suggests, as this user would type them.
type Commands struct {
	// Program is "sidecarguard", or "kubectl sidecarguard".
	Program string
	// Cluster holds the flags that chose the cluster.
	Cluster []string
}

// In gives the commands for one of several clusters or, given "", the same ones.
func (c Commands) In(context string) Commands {
	if context != "" {
		c.Cluster = slices.Concat(c.Cluster, []string{"--context", context})
	}
	return c
}

// Offline is one of our commands that needs no cluster.
func (c Commands) Offline(words ...string) string { return c.Program + " " + Command(words...) }

// Online is one of our commands, on the same cluster.
func (c Commands) Online(words ...string) string {
	return c.Offline(slices.Concat(words, c.Cluster)...)
}

// Kubectl is a command of kubectl's, on the same cluster.
func (c Commands) Kubectl(words ...string) string {
	return Command(slices.Concat([]string{"kubectl"}, words, c.Cluster)...)
}

// Create pipes one of our commands into kubectl create, on the same cluster. Unlike apply, that overwrites nothing.
func (c Commands) Create(words ...string) string {
	return c.Offline(words...) + " | " + c.Kubectl("create", "-f", "-")
}

// ApplyFiles is kubectl apply, on the same cluster.
func (c Commands) ApplyFiles(paths []string) string {
	words := []string{"apply"}
	for _, path := range paths {
		words = append(words, "-f", path)
	}
	return c.Kubectl(words...)
}

// Workload names a workload as kubectl takes it: deployment/web.
func Workload(kind, name string) string { return strings.ToLower(kind) + "/" + name }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Command joins words into a line that can be pasted into a shell.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
