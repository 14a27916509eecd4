package output

import (
	"bufio"
	"cmp"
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
)

// A swap stages a folder's queued files, and plans the moves that take the
// earlier result out and bring them in.
type swap struct {
	*Folder
	journal
	staging string
	known   manifests
	next    manifest
	// placed holds the name that each file has been given, and taken all names that
	// are spoken for.
	placed  map[string]string
	taken   map[string]bool
	notices []string
}

// swap replaces the command's earlier result. The caller has the folder's turn.
func (f *Folder) swap(ctx context.Context) error {
	staging, err := os.MkdirTemp(f.Dir, stagingPrefix)
	if err != nil {
		return err
	}
	s := &swap{Folder: f, staging: filepath.Base(staging), known: readManifests(f.Dir), placed: map[string]string{}, taken: map[string]bool{}}
	defer discard(f.Dir, s.staging)
	if err := cmp.Or(s.prepare(ctx), context.Cause(ctx)); err != nil {
		return fmt.Errorf("nothing was written to %s: %w", f.Dir, err)
	}
	if err := s.perform(f.Dir, s.staging); err != nil {
		return err
	}
	f.Notices = s.notices
	return nil
}

// prepare fills in the journal, and puts the files that it brings in on the disk.
func (s *swap) prepare(ctx context.Context) error {
	written := make([]entry, len(s.files))
	err := par.Each(len(s.files), func(i int) (err error) {
		if err = ctx.Err(); err == nil && !s.files[i].refers {
			written[i], err = s.stage(i)
		}
		return err
	})
	if err != nil {
		return err
	}
	list := manifestName(s.command)
	s.Format, s.next.Format, s.In = Format, Format, []move{{path.Join(s.staging, list), list}}
	for _, file := range s.files {
		s.taken[file.name] = true
	}
	if err := s.clearEssential(); err != nil {
		return err
	}
	for _, e := range s.known.present(s.Dir, s.command) {
		s.takeOut(e)
	}
	for _, refers := range []bool{false, true} {
		for i, file := range s.files {
			if file.refers != refers {
				continue
			}
			if refers {
				if written[i], err = s.stage(i); err != nil {
					return err
				}
			}
			s.place(i, written[i])
		}
	}
	if earlier, exists := inspect(s.Dir, list); exists {
		s.takeOut(earlier)
	}
	s.noteChanged()
	s.orderMarker()
	if err := s.next.write(s.path(s.In[0].From)); err != nil {
		return err
	}
	staged := make([]string, len(s.In))
	for i, m := range s.In {
		staged[i] = s.path(m.From)
	}
	return flushAll(staged)
}

func (s *swap) staged(i int) string { return path.Join(s.staging, fmt.Sprint(i)) }

// stage writes queued file number i in the staging folder.
func (s *swap) stage(i int) (entry, error) {
	p := s.files[i]
	file, err := os.Create(s.path(s.staged(i)))
	if err != nil {
		return entry{}, err
	}
	hash := crc32.NewIEEE()
	buffer := bufio.NewWriterSize(io.MultiWriter(file, hash), 32<<10)
	if err = p.write(buffer, func(name string) string { return s.placed[name] }); err == nil {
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

// clearEssential frees the essential names. It sets aside the command's own files
// that have changed, and refuses anyone else's.
func (s *swap) clearEssential() error {
	for _, name := range s.essential {
		found, exists := inspect(s.Dir, name)
		switch {
		case !exists:
		case s.known.owns(found):
			if s.taken[name] {
				s.takeOut(found)
			}
		case !s.known[s.command].wrote(name):
			return s.inTheWay(name)
		default:
			aside := marked(name, "damaged")
			for k := 1; s.exists(aside); k++ {
				aside = marked(name, fmt.Sprint("damaged.", k))
			}
			s.Leaving, s.Out = append(s.Leaving, found), append(s.Out, move{name, aside})
			s.notices = append(s.notices, fmt.Sprintf("%s did not match the folder's manifest, and was set aside as %s", s.path(name), aside))
		}
	}
	return nil
}

// marked puts a mark before the extension of a name.
func marked(name, mark string) string {
	return strings.TrimSuffix(name, path.Ext(name)) + "." + mark + path.Ext(name)
}

func (s *swap) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

// free reports whether a name has no file once the earlier result is out.
func (s *swap) free(name string) bool {
	return slices.ContainsFunc(s.Out, func(m move) bool { return m.From == name }) || !s.exists(name)
}

// takeOut plans the removal of a file of ours.
func (s *swap) takeOut(e entry) {
	if !s.free(e.Name) {
		s.Leaving, s.Out = append(s.Leaving, e), append(s.Out, move{e.Name, path.Join(s.staging, fmt.Sprint("old", len(s.Out)))})
	}
}

// place plans the move of staged file number i to the first name that nobody
// else's file has. Someone's file with that very content stands in for it.
func (s *swap) place(i int, e entry) {
	wanted, theirs := e.Name, false
	for k := 1; !s.free(e.Name); k++ {
		found, _ := inspect(s.Dir, e.Name)
		if s.known.owns(found) {
			s.takeOut(found)
			break
		}
		if theirs = found == e; theirs {
			break
		}
		for s.taken[marked(wanted, fmt.Sprint(k))] {
			k++
		}
		e.Name = marked(wanted, fmt.Sprint(k))
	}
	if s.placed[wanted], s.taken[e.Name] = e.Name, true; e.Name != wanted {
		s.notices = append(s.notices, fmt.Sprintf("%s is not fempde's and was left alone; this run's is %s", s.path(wanted), e.Name))
	}
	if !theirs {
		s.next.Files, s.In = append(s.next.Files, e), append(s.In, move{s.staged(i), e.Name})
	}
}

// noteChanged lists the earlier results' files that stay, so that a later run
// which needs their names can set them aside.
func (s *swap) noteChanged() {
	s.next.Changed = slices.DeleteFunc(s.known[s.command].names(), s.free)
}

// orderMarker makes the file that marks a whole result the first to go and the last to come.
func (s *swap) orderMarker() {
	if i := slices.IndexFunc(s.Out, func(m move) bool { return m.From == s.essential[0] }); i >= 0 {
		s.Out[0], s.Out[i], s.Leaving[0], s.Leaving[i] = s.Out[i], s.Out[0], s.Leaving[i], s.Leaving[0]
	}
	if i := slices.IndexFunc(s.In, func(m move) bool { return m.To == s.essential[0] }); i >= 0 {
		last := len(s.In) - 1
		s.In[last], s.In[i] = s.In[i], s.In[last]
	}
}
