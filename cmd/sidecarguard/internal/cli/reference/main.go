// Command reference writes the manual's reference pages under a folder. `make generate` runs it
// from the top of the checkout, once the CRDs are in that folder.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("name the folder to write under")
	}
	docs := filepath.Join(args[0], "docs")
	if err := os.MkdirAll(docs, 0o755); err != nil {
		return err
	}
	fields, fieldsErr := fieldsPage(filepath.Join(args[0], "config", "crd"))
	flags, flagsErr := flagsPage()
	reasons, reasonsErr := reasonsPage(os.DirFS("api/v1alpha1"))
	if err := errors.Join(fieldsErr, flagsErr, reasonsErr); err != nil {
		return err
	}
	for name, p := range map[string]*page{"fields.md": fields, "flags.md": flags, "reasons.md": reasons, "metrics.md": metricsPage()} {
		if err := os.WriteFile(filepath.Join(docs, name), p.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}
