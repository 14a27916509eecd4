package problems

import (
	"embed"
	"io/fs"
	"path"
	"strings"

	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/pde"
)

//go:embed builtin
var builtinFiles embed.FS

// Builtin describes a problem that ships with the package.
type Builtin struct {
	Name string
	// About is the first line of the problem's opening comment.
	About string
}

// Builtins lists the built-in problems by name.
func Builtins() []Builtin {
	var list []Builtin
	for _, name := range builtinNames() {
		if source, err := builtinFiles.ReadFile("builtin/" + name + ".toml"); err == nil {
			first, _, _ := strings.Cut(string(source), "\n")
			list = append(list, Builtin{Name: name, About: strings.Trim(first, "# \r")})
		}
	}
	return list
}

// BuiltinFile returns the commented TOML of a built-in problem, or a data file
// that one refers to as "builtin:NAME".
func BuiltinFile(name string) ([]byte, error) {
	file := name
	if path.Ext(name) == "" {
		file += ".toml"
	}
	data, err := builtinFiles.ReadFile("builtin/" + file)
	if err != nil {
		return nil, pde.Refuse(name, "nothing built in has this name; %s", spelling.Suggest(name, builtinNames()))
	}
	return data, nil
}

func builtinNames() []string {
	names, _ := fs.Glob(builtinFiles, "builtin/*") // the pattern is well formed
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".toml")
	}
	return names
}
