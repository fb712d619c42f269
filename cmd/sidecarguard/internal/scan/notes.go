package scan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const maxNamed = 3

// damageNotes quotes the first few faults.
func damageNotes(skipped []files.Skip) (notes []string) {
	damaged := damagedOf(skipped)
	for _, skip := range damaged[:min(len(damaged), maxNamed)] {
		notes = append(notes, "Skipped what cannot be read, and may matter: "+skip.Error)
	}
	if more := len(damaged) - maxNamed; more > 0 {
		notes = append(notes, fmt.Sprintf("The same goes for %s, which -o json lists.", text.Count(more, "more file")))
	}
	return notes
}

func damagedOf(skipped []files.Skip) []files.Skip {
	return slices.DeleteFunc(slices.Clone(skipped), func(skip files.Skip) bool { return skip.Reason != files.Damaged })
}

// noteSkipped keeps a scan from passing while a damaged file may hide a violator.
func (d *dump) noteSkipped(skipped []files.Skip) {
	d.notes = append(d.notes, skipNotes(skipped)...)
	if damaged := damagedOf(skipped); len(damaged) > 0 {
		d.gap = fmt.Errorf("%s could not be read in full, and may hold pods or what they are judged by; mend or remove each. The first: %s",
			text.Count(len(damaged), "file"), damaged[0].Error)
	}
}

// skipNotes has a sentence for each reason.
func skipNotes(skipped []files.Skip) []string {
	notes := damageNotes(skipped)
	for _, kind := range []struct {
		reason    files.Reason
		noun, why string
	}{
		{files.Subfolder, "subfolder", "which -R would read"},
		{files.OtherExtension, "file", "not named .yaml, .yml or .json"},
		{files.NotParsed, "file", "not readable as YAML or JSON"},
		{files.NotKubernetes, "value", "not of any Kubernetes kind"},
		{files.ContainerLogs, "container log", "written between the objects"},
	} {
		var paths []string
		count := 0
		for _, skip := range skipped {
			if skip.Reason == kind.reason {
				paths, count = append(paths, skip.Path), count+max(1, skip.Count)
			}
		}
		if count > 0 {
			notes = append(notes, fmt.Sprintf("Skipped %s, %s: %s.", text.Count(count, kind.noun), kind.why, text.Some(paths, maxNamed)))
		}
	}
	return notes
}

// noteOverlaps says where the files hold one name more than once.
func (d *dump) noteOverlaps() {
	if d.repeats > 0 {
		d.notes = append(d.notes, fmt.Sprintf("Skipped %s that the files repeat.", text.Count(d.repeats, "object")))
	}
	if d.namesakes > 0 {
		d.notes = append(d.notes, fmt.Sprintf("Also judged %s with a repeated name but another UID or verdict, as in dumps of several clusters or days. The first is %s.",
			text.Count(d.namesakes, "object"), d.firstNamesake))
	}
	for i, name := range slices.Sorted(maps.Keys(d.contested)) {
		saved := d.contested[name]
		if i < maxNamed {
			d.notes = append(d.notes, fmt.Sprintf("Namespace %s is saved twice and differs (%s; %s), so it is not known which holds. "+
				"Put each cluster's dump in a file or folder of its own.", name, saved.at, saved.rival))
		}
	}
}

// noteGaps says what the files gave no chance to check, and fails if that is everything.
func (d *dump) noteGaps() error {
	noPods := d.judges(v1alpha1.TargetPod) && d.pods == 0
	noDeployments := d.judges(v1alpha1.TargetDeployment) && d.deployments == 0
	where := ""
	if d.namespace != "" {
		where = " in namespace " + d.namespace
	}
	switch {
	case noPods && d.deployments+d.manifests+len(d.refused) == 0:
		return fmt.Errorf("no live pod found%s, so nothing was checked; save the objects with: %s", where, saveCommand)
	case noDeployments && !d.judges(v1alpha1.TargetPod):
		return fmt.Errorf("no Deployment found%s, so nothing was checked; save the objects with: %s", where, saveCommand)
	case noPods:
		d.noteUnchecked(v1alpha1.TargetPod, "there is no live pod"+where)
		d.gap = errors.New("no live pod found: a template is never injected, so only pods show what is missing")
	case noDeployments:
		d.noteUnchecked(v1alpha1.TargetDeployment, "there is no Deployment"+where)
		d.passOver(errors.New("not every requirement was checked, since there is no Deployment"+where),
			slices.ContainsFunc(d.rules[v1alpha1.TargetDeployment], func(rule *cel.Rule) bool { return d.containers[rule.Spec().RequiredContainer.Name] }))
	}
	return nil
}
