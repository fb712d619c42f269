package main

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// entry is a row. A cause has the kind "Cause", and no condition.
type entry struct{ kind, condition, status, value, meaning, advice string }

const kindCause = "Cause"

var (
	reasonOrCause = regexp.MustCompile(`^(Reason|Cause)[A-Z]`)
	// entryStart is loose, so that a slip in a row is an error and does not pass for a remark.
	entryStart   = regexp.MustCompile(`^(Sidecar\w+ \w+=|Cause:)|\bDo:`)
	entryPattern = regexp.MustCompile(`^(?:(SidecarReport|SidecarRequirement) (\w+)=(True|False|Unknown)|Cause): (.+) Do: (.+)$`)

	conditionOrder = []string{
		v1alpha1.ConditionReady, v1alpha1.ConditionCompliant, v1alpha1.ConditionInjectorAvailable, v1alpha1.ConditionNextPod, v1alpha1.ConditionHealing,
	}
	statusOrder = []string{"True", "False", "Unknown"}
)

func reasonsPage(api fs.FS) (*page, error) {
	entries, err := readEntries(api)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(entries, compareEntries)
	p := newPage("Reasons", "api/v1alpha1",
		"Of several `Healing` reasons, a report shows the first listed here. `Reconciling` and `Stalled` repeat the reason of `Ready`.")
	for _, kind := range []string{"SidecarReport", "SidecarRequirement"} {
		p.heading(kind)
		p.table("Condition", "Reason", "Means", "Do")
		for _, e := range entries {
			if e.kind == kind {
				p.row(code(e.condition+"="+e.status), code(e.value), e.meaning, e.advice)
			}
		}
	}
	p.heading("Causes")
	p.table("Cause", "Means", "Do")
	for _, e := range entries {
		if e.kind == kindCause {
			p.row(code(e.value), e.meaning, e.advice)
		}
	}
	return p, nil
}

func compareEntries(a, b entry) int {
	rank := func(e entry) int {
		if e.condition != v1alpha1.ConditionHealing {
			return 0
		}
		return slices.Index(v1alpha1.HealingHeldReasons, e.value)
	}
	return cmp.Or(
		cmp.Compare(slices.Index(conditionOrder, a.condition), slices.Index(conditionOrder, b.condition)),
		cmp.Compare(slices.Index(statusOrder, a.status), slices.Index(statusOrder, b.status)),
		cmp.Compare(rank(a), rank(b)))
}

func readEntries(api fs.FS) (entries []entry, faults error) {
	paths, err := fs.Glob(api, "*.go")
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		source, err := fs.ReadFile(api, path)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && reasonOrCause.MatchString(spec.Names[0].Name) {
				found, err := entriesOf(spec)
				entries, faults = append(entries, found...), errors.Join(faults, err)
			}
		}
	}
	return entries, faults
}

func entriesOf(spec *ast.ValueSpec) (entries []entry, _ error) {
	name := spec.Names[0].Name
	if len(spec.Values) != 1 {
		return nil, fmt.Errorf("%s: declare it by itself, with its value", name)
	}
	literal, ok := spec.Values[0].(*ast.BasicLit)
	if !ok {
		return nil, fmt.Errorf("%s: write its value as a literal", name)
	}
	unexplained := fmt.Errorf(`%s: in its comment, write each row as a paragraph "KIND CONDITION=STATUS: meaning Do: advice", or "Cause: meaning Do: advice"`, name)
	for _, paragraph := range paragraphs(spec.Doc.Text()) {
		if match := entryPattern.FindStringSubmatch(paragraph); match != nil {
			entries = append(entries, entry{cmp.Or(match[1], kindCause), match[2], match[3], strings.Trim(literal.Value, `"`), match[4], match[5]})
		} else if entryStart.MatchString(paragraph) {
			return nil, unexplained
		}
	}
	if len(entries) == 0 {
		return nil, unexplained
	}
	return entries, nil
}
