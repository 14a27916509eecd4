package problems

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/table"
)

// maxProblemSize is the limit on a problem file, in bytes.
const maxProblemSize = 2 << 20

const (
	// builtinPrefix marks the name of a data file that ships with the program.
	builtinPrefix = "builtin:"
	// inputFolder is where a result keeps its copies of a problem's input files.
	inputFolder = "inputs"
)

// file reads the file that v names, and returns the name as typed and the
// bytes. Every file that a problem reads comes through here, so that a result
// can carry a copy and a study can tell when one has changed.
func (v value) file() (name string, data []byte) {
	if name = v.text(); v.r.err != nil {
		return name, nil
	}
	data, err := v.r.origin.read(name, v.node.overridden)
	if err != nil {
		v.refuse("%v", err)
		return name, nil
	}
	base := path.Base(strings.ReplaceAll(strings.TrimPrefix(name, builtinPrefix), `\`, "/"))
	copied := path.Join(inputFolder, base)
	for k := 2; v.r.inputs[copied] != nil && !slices.Equal(v.r.inputs[copied], data); k++ {
		copied = path.Join(inputFolder, fmt.Sprintf("%d-%s", k, base))
	}
	v.r.inputs[copied], v.r.copies[v.node] = data, copied
	return name, data
}

// read finds a file beside the problem or, if it was named in a setting, in the
// working directory.
func (o origin) read(name string, fromSetting bool) ([]byte, error) {
	if builtin, ok := strings.CutPrefix(name, builtinPrefix); ok {
		return BuiltinFile(builtin)
	}
	if filepath.IsAbs(name) {
		return table.ReadFile(name, table.MaxBytes)
	}
	data, err := table.ReadFile(filepath.Join(o.dir, name), table.MaxBytes)
	if fromSetting && errors.Is(err, fs.ErrNotExist) {
		return table.ReadFile(name, table.MaxBytes)
	}
	return data, err
}

// digest hashes named files.
func digest(files map[string][]byte) string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%q %d\n", name, len(files[name]))
		hash.Write(files[name])
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
