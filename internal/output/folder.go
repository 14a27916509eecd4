// Package output writes results: folders that appear whole, and the JSON, NumPy
// and VTK files and the tables in them.
package output

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

// Folder collects the files of one command's result, and puts them in a
// directory all together.
//
// Each command lists what it wrote, with checksums, in a hidden manifest. A file
// is ours only while it matches such an entry. No other file is ever removed or
// replaced.
type Folder struct {
	Dir     string
	command string
	// essential files must get their own names. The first marks a whole result:
	// it is the first of an old result to go, and the last of a new one to come.
	essential []string
	files     []pending
	// Notices, set by Commit, tell of files that had to take another name.
	Notices []string
}

type pending struct {
	name  string
	write func(io.Writer) error
}

// NewFolder prepares to write a command's result in dir, and creates nothing
// yet. It refuses a directory that cannot be written, or in which someone else's
// file has an essential name, so call it before any long work.
func NewFolder(dir, command string, essential ...string) (*Folder, error) {
	f := &Folder{Dir: dir, command: command, essential: essential}
	if err := probe(dir); err != nil {
		return nil, pde.Refuse(dir, "cannot write results there (%v): choose another folder with -o", err)
	}
	known := readManifests(dir)
	for _, name := range essential {
		if found, exists := inspect(dir, name); exists && !known.owns(found) {
			return nil, f.inTheWay(name)
		}
	}
	return f, nil
}

func (f *Folder) inTheWay(name string) error {
	return pde.Refuse(f.path(name), "fempde did not write this file, or it has been edited, so it will not be overwritten: move it, or choose another folder with -o")
}

// probe tries to write in dir or, if that does not exist yet, above it.
func probe(dir string) error {
	for {
		file, err := os.CreateTemp(dir, ".fempde-probe-")
		if err == nil {
			return errors.Join(file.Close(), os.Remove(file.Name()))
		}
		if !errors.Is(err, os.ErrNotExist) || filepath.Dir(dir) == dir {
			return errors.Unwrap(err)
		}
		dir = filepath.Dir(dir)
	}
}

func (f *Folder) path(name string) string { return filepath.Join(f.Dir, filepath.FromSlash(name)) }

// Add queues a file. Commit calls the write functions, several at once. Of two
// files with one name, the later counts.
func (f *Folder) Add(name string, write func(io.Writer) error) {
	f.files = slices.DeleteFunc(f.files, func(p pending) bool { return p.name == name })
	f.files = append(f.files, pending{name, write})
}

// AddBytes queues a file whose content is at hand.
func (f *Folder) AddBytes(name string, data []byte) {
	f.Add(name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Commit writes the queued files aside and then swaps them for the command's
// earlier result, which a failure to write leaves as it was.
func (f *Folder) Commit(ctx context.Context) error {
	if err := os.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	f.sweep()
	staging, err := os.MkdirTemp(f.Dir, stagingPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	written := make([]entry, len(f.files))
	err = par.Each(len(f.files), func(i int) (err error) {
		if err = ctx.Err(); err == nil {
			written[i], err = f.files[i].stage(filepath.Join(staging, fmt.Sprint(i)))
		}
		return err
	})
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return fmt.Errorf("nothing was written to %s: %w", f.Dir, err)
	}
	return f.swap(staging, written)
}

const stagingPrefix = ".fempde-staging-"

// sweep removes what killed runs have left, sparing what may still be in use.
func (f *Folder) sweep() {
	entries, _ := os.ReadDir(f.Dir) // a folder that cannot be listed has nothing to sweep
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), stagingPrefix) {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.RemoveAll(f.path(e.Name())) // the next run tries again
		}
	}
}

func (p pending) stage(temporary string) (entry, error) {
	file, err := os.Create(temporary)
	if err != nil {
		return entry{}, err
	}
	hash := crc32.NewIEEE()
	buffer := bufio.NewWriterSize(io.MultiWriter(file, hash), 32<<10)
	if err = p.write(buffer); err == nil {
		err = buffer.Flush()
	}
	size, _ := file.Seek(0, io.SeekCurrent) // a regular file can tell its place
	if err = errors.Join(err, file.Close()); err != nil {
		return entry{}, fmt.Errorf("%s: %w", p.name, err)
	}
	return entry{Name: p.name, Size: size, CRC: hash.Sum32()}, nil
}

// A move is one rename of a swap.
type move struct{ from, to string }

// swap moves the earlier result out and the staged files in.
func (f *Folder) swap(staging string, written []entry) error {
	known := readManifests(f.Dir)
	var in []move
	var placed []entry
	leaving := known.present(f.Dir, f.command)
	for i, e := range written {
		name, replaces, err := f.place(e, known)
		if err != nil {
			return err
		}
		if name == "" {
			continue
		}
		if e.Name = name; replaces && !slices.Contains(leaving, name) {
			leaving = append(leaving, name)
		}
		placed, in = append(placed, e), append(in, move{filepath.Join(staging, fmt.Sprint(i)), f.path(name)})
	}
	var out []move
	for i, name := range leaving {
		out = append(out, move{f.path(name), filepath.Join(staging, fmt.Sprint("old", i))})
	}
	marker := f.path(f.essential[0])
	out = first(out, func(m move) bool { return m.from == marker })
	in = first(in, func(m move) bool { return m.to != marker })

	// While files move, the manifest lists both results, so that whatever a
	// kill leaves behind is still known as ours.
	final := move{filepath.Join(staging, "final"), f.path(manifestName(f.command))}
	both := move{filepath.Join(staging, "both"), final.to}
	err := errors.Join(writeManifest(final.from, placed), writeManifest(both.from, slices.Concat(known[f.command], placed)))
	if err == nil {
		err = os.Rename(both.from, both.to)
	}
	if err == nil {
		err = moveAll(slices.Concat(out, in, []move{final}))
	}
	for _, name := range leaving {
		if folder := path.Dir(name); folder != "." {
			_ = os.Remove(f.path(folder)) // it goes only if it is empty
		}
	}
	return err
}

// place returns the name under which e can be stored, and whether that replaces
// a file of ours. The name is empty if someone's file has that very content.
func (f *Folder) place(e entry, known manifests) (name string, replaces bool, err error) {
	extension := path.Ext(e.Name)
	for k := 0; ; k++ {
		if name = e.Name; k > 0 {
			name = fmt.Sprintf("%s.%d%s", strings.TrimSuffix(e.Name, extension), k, extension)
		}
		found, exists := inspect(f.Dir, name)
		switch {
		case !exists || known.owns(found):
			if k > 0 {
				f.Notices = append(f.Notices, fmt.Sprintf("%s is not fempde's and was left alone; this run's is %s", f.path(e.Name), name))
			}
			return name, exists, nil
		case found == e:
			return "", false, nil
		case slices.Contains(f.essential, e.Name):
			return "", false, f.inTheWay(e.Name)
		}
	}
}

// first returns moves with those that satisfy early in front.
func first(moves []move, early func(move) bool) []move {
	var front, back []move
	for _, m := range moves {
		if early(m) {
			front = append(front, m)
		} else {
			back = append(back, m)
		}
	}
	return append(front, back...)
}

// moveAll makes the moves in order, and takes them back if one fails.
func moveAll(moves []move) error {
	for i, m := range moves {
		err := os.Rename(m.from, m.to)
		if err != nil && os.MkdirAll(filepath.Dir(m.to), 0o777) == nil {
			err = os.Rename(m.from, m.to)
		}
		if err != nil {
			for _, done := range slices.Backward(moves[:i]) {
				err = errors.Join(err, os.Rename(done.to, done.from))
			}
			return err
		}
	}
	return nil
}

// Remove takes away the command's earlier result, and the directory too if
// nothing else is in it.
func (f *Folder) Remove() error {
	if _, err := os.Stat(f.path(manifestName(f.command))); err != nil {
		return nil
	}
	f.files = nil
	if err := f.Commit(context.Background()); err != nil {
		return err
	}
	err := os.Remove(f.path(manifestName(f.command)))
	_ = os.Remove(f.Dir) // it goes only if it is empty
	return err
}
