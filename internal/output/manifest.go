package output

import (
	"encoding/json"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// entry identifies a file by its name and content.
type entry struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	CRC  uint32 `json:"crc32"`
}

type manifest struct {
	Format int     `json:"format"`
	Files  []entry `json:"files"`
}

// manifests holds the files that each command has written in one folder.
type manifests map[string][]entry

const manifestPrefix, manifestSuffix = ".fempde-", ".manifest"

func manifestName(command string) string { return manifestPrefix + command + manifestSuffix }

// readManifests passes over what it cannot read, whose files then count as
// someone else's and are safe.
func readManifests(dir string) manifests {
	all := manifests{}
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		command := strings.TrimSuffix(strings.TrimPrefix(file.Name(), manifestPrefix), manifestSuffix)
		if file.Name() != manifestName(command) {
			continue
		}
		var m manifest
		if data, err := os.ReadFile(filepath.Join(dir, file.Name())); err == nil && json.Unmarshal(data, &m) == nil {
			all[command] = slices.DeleteFunc(m.Files, func(e entry) bool { return !filepath.IsLocal(e.Name) })
		}
	}
	return all
}

func writeManifest(file string, entries []entry) error {
	data, err := json.Marshal(manifest{Format: Format, Files: entries})
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o666)
}

func (all manifests) owns(e entry) bool {
	for _, entries := range all {
		if slices.Contains(entries, e) {
			return true
		}
	}
	return false
}

// present returns those of a command's files that are still as it wrote them.
func (all manifests) present(dir, command string) []entry {
	return slices.DeleteFunc(slices.Clone(all[command]), func(e entry) bool {
		found, _ := inspect(dir, e.Name)
		return found != e
	})
}

// inspect describes what has the given name in dir. Anything but a readable,
// regular file gets a size that no file has.
func inspect(dir, name string) (found entry, exists bool) {
	full := filepath.Join(dir, filepath.FromSlash(name))
	found = entry{Name: name, Size: -1}
	info, err := os.Lstat(full)
	if err != nil || !info.Mode().IsRegular() {
		return found, err == nil
	}
	file, err := os.Open(full)
	if err != nil {
		return found, true
	}
	defer file.Close()
	hash := crc32.NewIEEE()
	if size, err := io.Copy(hash, file); err == nil {
		found.Size, found.CRC = size, hash.Sum32()
	}
	return found, true
}
