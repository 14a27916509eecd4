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
	if err := Recover(dir); err != nil {
		return nil, err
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
// earlier result, which a failure to write leaves as it was. A swap that is
// killed is finished by [Recover].
func (f *Folder) Commit(ctx context.Context) error {
	if err := os.MkdirAll(f.Dir, 0o777); err != nil {
		return err
	}
	release, err := acquire(f.Dir)
	defer release()
	if err != nil {
		return err
	}
	staging, err := os.MkdirTemp(f.Dir, stagingPrefix)
	if err != nil {
		return err
	}
	staging = filepath.Base(staging)
	defer discard(f.Dir, staging)
	written := make([]entry, len(f.files))
	err = par.Each(len(f.files), func(i int) (err error) {
		if err = ctx.Err(); err == nil {
			written[i], err = f.files[i].stage(f.path(path.Join(staging, fmt.Sprint(i))))
		}
		return err
	})
	if err = errors.Join(err, context.Cause(ctx)); err != nil {
		return fmt.Errorf("nothing was written to %s: %w", f.Dir, err)
	}
	j, err := f.plan(staging, written)
	if err != nil {
		return err
	}
	return j.perform(f.Dir, staging)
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
		if fault := (*os.PathError)(nil); errors.As(err, &fault) {
			err = fault.Err // the temporary name would tell the user nothing
		}
		return entry{}, fmt.Errorf("%s: %w", p.name, err)
	}
	return entry{Name: p.name, Size: size, CRC: hash.Sum32()}, nil
}

// plan returns the moves that take the earlier result out and bring the staged
// files in. It stages their manifest.
func (f *Folder) plan(staging string, written []entry) (j journal, err error) {
	known, list := readManifests(f.Dir), manifestName(f.command)
	j.Format, j.Leaving = Format, known.present(f.Dir, f.command)
	j.In = []move{{path.Join(staging, list), list}}
	var placed []entry
	for i, e := range written {
		name, replaced, err := f.place(e, known)
		if err != nil {
			return j, err
		}
		if name == "" {
			continue
		}
		if e.Name = name; replaced != nil && !slices.Contains(j.Leaving, *replaced) {
			j.Leaving = append(j.Leaving, *replaced)
		}
		placed, j.In = append(placed, e), append(j.In, move{path.Join(staging, fmt.Sprint(i)), name})
	}
	if earlier, exists := inspect(f.Dir, list); exists {
		j.Leaving = append(j.Leaving, earlier)
	}
	j.Leaving = first(j.Leaving, func(e entry) bool { return e.Name == f.essential[0] })
	j.In = first(j.In, func(m move) bool { return m.To != f.essential[0] })
	for i, e := range j.Leaving {
		j.Out = append(j.Out, move{e.Name, path.Join(staging, fmt.Sprint("old", i))})
	}
	return j, writeManifest(f.path(path.Join(staging, list)), placed)
}

// place returns the name under which e can be stored, and any file of ours that
// this replaces. The name is empty if someone's file has that very content.
func (f *Folder) place(e entry, known manifests) (name string, replaced *entry, err error) {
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
			if exists {
				replaced = &found
			}
			return name, replaced, nil
		case found == e:
			return "", nil, nil
		case slices.Contains(f.essential, e.Name):
			return "", nil, f.inTheWay(e.Name)
		}
	}
}

// first returns the items with those that satisfy early in front.
func first[T move | entry](items []T, early func(T) bool) []T {
	var front, back []T
	for _, item := range items {
		if early(item) {
			front = append(front, item)
		} else {
			back = append(back, item)
		}
	}
	return append(front, back...)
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
	_ = os.Remove(f.path(lockName)) // some file systems have none
	_ = os.Remove(f.Dir)            // it goes only if it is empty
	return err
}
