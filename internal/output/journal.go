package output

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	stagingPrefix = ".fempde-staging-"
	journalName   = "journal"
)

// A journal lists the renames that swap one result for another. It is stored
// beside the staged files once those are whole, and before the first rename, so
// whoever next opens the folder can finish a swap that was killed.
type journal struct {
	Format int `json:"format"`
	// Out takes the earlier result away, its marker first. In brings the new one,
	// its manifest first and its marker last.
	Out []move `json:"out"`
	In  []move `json:"in"`
	// Leaving has the content of each file in Out.
	Leaving []entry `json:"leaving"`
}

// A move is one rename, between names that are relative to the folder.
type move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// rename is a variable so that tests can stop a swap at any point.
var rename = os.Rename

func (m move) make(dir string) error {
	from, to := filepath.Join(dir, m.From), filepath.Join(dir, m.To)
	err := rename(from, to)
	if err != nil && os.MkdirAll(filepath.Dir(to), 0o777) == nil {
		err = rename(from, to)
	}
	return err
}

// perform stores the journal and makes its moves, or takes them back if one
// fails. The journal stays only if that fails too.
func (j journal) perform(dir, staging string) error {
	file := filepath.Join(dir, staging, journalName)
	data, err := json.Marshal(j)
	if err == nil {
		err = os.WriteFile(file, data, 0o666)
	}
	if err == nil {
		err = flushAll([]string{file}, filepath.Join(dir, staging), dir)
	}
	moves, made := slices.Concat(j.Out, j.In), 0
	for err == nil && made < len(moves) {
		if err = moves[made].make(dir); err == nil {
			made++
		}
	}
	if err != nil {
		for _, m := range slices.Backward(moves[:made]) {
			if stuck := (move{m.To, m.From}).make(dir); stuck != nil {
				return errors.Join(err, stuck)
			}
		}
	}
	j.settle(dir)
	return errors.Join(err, os.Remove(file))
}

// resume makes the moves that are still to be made. What the user has done since
// stands: no file of theirs is replaced, and a result from which they have
// removed a file does not get its marker.
func (j journal) resume(dir string) error {
	exists := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}
	for i, m := range j.Out {
		if found, present := inspect(dir, m.From); present && found == j.Leaving[i] && !exists(m.To) {
			if err := m.make(dir); err != nil {
				return err
			}
		}
	}
	whole := true
	for i, m := range j.In {
		switch isMarker := i == len(j.In)-1; {
		case exists(m.To):
		case !exists(m.From):
			whole = false
		case whole || !isMarker:
			if err := m.make(dir); err != nil {
				return err
			}
		}
	}
	j.settle(dir)
	return nil
}

// settle removes the subfolders that the earlier result has left empty, and puts
// the renames on the disk, after which the journal may go.
func (j journal) settle(dir string) {
	folders := []string{dir}
	for _, m := range j.Out {
		if folder := filepath.Dir(m.From); folder != "." {
			_ = os.Remove(filepath.Join(dir, folder)) // it goes only if it is empty
		}
	}
	for _, m := range j.In {
		if folder := filepath.Join(dir, filepath.Dir(m.To)); filepath.Dir(m.To) != "." && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	flushFolders(folders...)
}

// readJournal reports whether a staging folder holds a whole journal that
// stays within dir.
func readJournal(dir, staging string) (j journal, ok bool) {
	data, err := os.ReadFile(filepath.Join(dir, staging, journalName))
	escapes := func(m move) bool { return !filepath.IsLocal(m.From) || !filepath.IsLocal(m.To) }
	ok = err == nil && json.Unmarshal(data, &j) == nil && len(j.Leaving) == len(j.Out) &&
		!slices.ContainsFunc(slices.Concat(j.Out, j.In), escapes)
	return j, ok
}

func stagings(dir string) []os.DirEntry {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed has none
	return slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasPrefix(e.Name(), stagingPrefix) })
}

// Recover finishes any swap of results in dir that was killed on its way. Call
// it before reading a result. It touches no other folder.
func Recover(dir string) error {
	if !slices.ContainsFunc(stagings(dir), func(e os.DirEntry) bool { _, ok := readJournal(dir, e.Name()); return ok }) {
		return nil
	}
	release, err := acquire(dir)
	if err == nil {
		release()
	}
	return err
}

// acquire waits until no other process is writing in dir, and clears up after
// those that were killed.
func acquire(dir string) (release func(), err error) {
	if release, err = TakeTurn(dir, "files"); err != nil {
		return nil, err
	}
	for _, staging := range stagings(dir) {
		if j, ok := readJournal(dir, staging.Name()); ok {
			if err := j.resume(dir); err != nil {
				release()
				return nil, fmt.Errorf("a command was killed while it replaced the results in %s, and its work cannot be finished: %w", dir, err)
			}
			_ = os.Remove(filepath.Join(dir, staging.Name(), journalName)) // resuming twice does no harm
		}
		discard(dir, staging.Name())
	}
	return release, nil
}

// discard removes a staging folder, unless its journal is still needed.
func discard(dir, staging string) {
	if _, ok := readJournal(dir, staging); !ok {
		_ = os.RemoveAll(filepath.Join(dir, staging)) // the next command tries again
	}
}
