package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// expand adds the files that the paths stand for, each once. One that is named itself must hold objects.
func (s *Set) expand(paths []string, recursive, dump bool) error {
	if len(paths) == 0 {
		return errors.New("no file is named")
	}
	seen := map[string]*file{}
	for _, path := range paths {
		names, err := s.filesAt(path, recursive, dump)
		if err != nil {
			return err
		}
		for _, name := range names {
			f := seen[filepath.Clean(name)]
			if f == nil {
				f = &file{name: name, mayBeForeign: dump}
				seen[filepath.Clean(name)], s.files = f, append(s.files, f)
			}
			f.mayBeForeign = f.mayBeForeign && name != path
		}
	}
	for _, path := range paths {
		seen[filepath.Clean(path)] = &file{}
	}
	s.skipped = slices.DeleteFunc(s.skipped, func(skip Skip) bool { return seen[skip.Path] != nil })
	return nil
}

func (s *Set) filesAt(path string, recursive, dump bool) ([]string, error) {
	if path == Stdin {
		return []string{path}, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.Contains(path, "://"):
		return nil, fmt.Errorf("%s: URLs are not read: download it, or pipe it in and write -", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%q: no such file or folder", path)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{path}, nil
	}
	var names []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil && dump && name != "." {
			s.skipped = append(s.skipped, faulty(filepath.Join(path, name), Damaged, err))
			return nil
		}
		if err != nil || name == "." {
			return err
		}
		name = filepath.Join(path, name)
		switch extension := strings.ToLower(filepath.Ext(name)); {
		// Hidden files, such as the ._ copies that macOS makes, are not worth a word.
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), ".") || strings.EqualFold(entry.Name(), "kustomization"+extension):
		case entry.IsDir() && recursive:
		case entry.IsDir():
			s.skipped = append(s.skipped, Skip{Path: name, Reason: Subfolder})
			return fs.SkipDir
		case slices.Contains([]string{".yaml", ".yml", ".json"}, extension), dump && isSavedOutput(name, extension):
			names = append(names, name)
		default:
			s.skipped = append(s.skipped, Skip{Path: name, Reason: OtherExtension})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s: the folder has no .yaml, .yml or .json file; name a file itself, or add -R for the subfolders", path)
	}
	return names, nil
}

// startOfOutput matches how kubectl get and kubectl cluster-info dump begin, in YAML and in JSON.
var startOfOutput = regexp.MustCompile(`\A(\s*(#.*\n|---))*\s*\{?\s*"?(apiVersion"?:\s*"?(apps/|batch/)?v1\b|kind"?:\s*"?\w*List\b)`)

// isSavedOutput tells kubectl's output under a name such as cluster-info.txt from the logs and notes beside it.
func isSavedOutput(name, extension string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || !slices.Contains([]string{"", ".txt", ".log", ".out", ".dump"}, extension) {
		return false
	}
	f, err := os.Open(name)
	if err != nil {
		return false // it is listed as skipped
	}
	defer func() { _ = f.Close() }()
	start, _ := io.ReadAll(io.LimitReader(asText(f), 4<<10))
	return startOfOutput.Match(start)
}
