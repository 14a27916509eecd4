package study

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation"
)

// File is the name of a study's JSON document.
const File = "study.json"

const (
	runsFolder = "runs"
	runFile    = "run.json"
)

// identity tells studies apart. It leaves out the values, so that a study can be
// extended, and the problem's content, a change of which only outdates runs.
func (s *Study) identity() string {
	words := []string{s.Base.Name, "(" + s.Base.Equation + ")"}
	for _, setting := range s.plan.Set {
		words = append(words, "--set", setting)
	}
	for _, axis := range s.plan.Vary {
		words = append(words, "--vary", axis.Key)
	}
	for _, setting := range s.plan.Against {
		words = append(words, "--against", setting)
	}
	if o := s.plan.Sampling; o.Files != "" {
		words = append(words, "--samples", o.Files)
	} else if o.Method == validation.Exact {
		words = append(words, "--method", string(o.Method))
	}
	return strings.Join(words, " ")
}

// digest changes with whatever a job's numbers depend on.
func (s *Study) digest(j *job) string {
	parts := []string{j.problem.Digest()}
	if o := s.plan.Sampling; j.particles > 0 {
		o.Method = cmp.Or(o.Method, validation.Builtin)
		options, _ := json.Marshal(o) // a time that is not finite fails its runs, which are then not stored
		parts = append(parts, fmt.Sprint(j.particles), j.fileDigest, string(options))
	}
	if j.limit != nil {
		parts = append(parts, j.limit.digest)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

// folderOf returns the folder of a run: its label, or where that holds anything
// that some file system would not take or tell apart, part of it and a hash.
func folderOf(label string) string {
	const longest = 100
	plain := strings.ReplaceAll(label, ", ", ",")
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789_-+=.,", r) {
			return r
		}
		return '_'
	}, plain)
	if name != plain || len(name) > longest || strings.HasSuffix(name, ".") {
		hash := sha256.Sum256([]byte(label))
		name = fmt.Sprintf("%.*s-%x", longest, name, hash[:6])
	}
	return path.Join(runsFolder, name)
}

// storedRun is the content of run.json.
type storedRun struct {
	Format     int                  `json:"format"`
	Study      string               `json:"study"`
	Digest     string               `json:"digest"`
	Seconds    float64              `json:"seconds"`
	MinAngle   float64              `json:"min_angle,omitzero"`
	Report     output.StoredReport  `json:"report"`
	Limit      *output.StoredReport `json:"limit,omitempty"`
	Measures   []measure            `json:"measures,omitempty"`
	Summary    json.RawMessage      `json:"summary"`
	Sample     json.RawMessage      `json:"sample,omitempty"`
	Validation json.RawMessage      `json:"validation,omitempty"`
	// TimeLimit is that under which the run fell short of its tolerance.
	TimeLimit time.Duration `json:"time_limit_ns,omitempty"`
}

// store keeps the runs of one study in its folder.
type store struct {
	dir, identity string
	options       Options
	// writing lines up this process's runs, so that only one waits for the folder.
	writing sync.Mutex
}

// claim refuses a folder that holds another study or, if that is allowed, removes
// the other study.
func (st *store) claim() error {
	if _, err := os.Stat(st.dir); err != nil {
		return nil // a new folder holds none
	}
	release, err := st.takeTurn()
	if err != nil {
		return err
	}
	defer release()
	for file := range st.documents {
		if err := output.Recover(filepath.Dir(file)); err != nil {
			return err
		}
		other := studyOf(file)
		if other == "" || other == st.identity {
			continue
		}
		if !st.options.Overwrite {
			return st.taken(other)
		}
		folder, err := output.NewFolder(filepath.Dir(file), "study", filepath.Base(file))
		if err == nil {
			err = folder.Remove()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hold keeps all others from writing in the study's folder until release is
// called. It refuses if another study has stored something since the claim. Every
// write comes through here, so the first document that is found speaks for all.
func (st *store) hold() (release func(), err error) {
	if release, err = st.takeTurn(); err != nil {
		return nil, err
	}
	for file := range st.documents {
		if owner := studyOf(file); owner == st.identity {
			break
		} else if owner != "" {
			release()
			return nil, st.taken(owner)
		}
	}
	return release, nil
}

// Hold keeps other commands from writing in the study's folder until release is
// called. It refuses if another study has taken the folder since the runs were done.
func (r *Result) Hold() (release func(), err error) { return r.store.hold() }

func (st *store) takeTurn() (release func(), err error) {
	st.writing.Lock()
	leave, err := output.TakeTurn(st.dir, "study")
	if err != nil {
		st.writing.Unlock()
		return nil, err
	}
	return func() {
		leave()
		st.writing.Unlock()
	}, nil
}

func (st *store) taken(other string) error {
	return pde.Refuse(st.dir, "this folder holds another study, of %s: choose another with -o, or replace it with --overwrite", other)
}

// documents yields the place of each run's document, and last that of the study's.
func (st *store) documents(yield func(file string) bool) {
	if runs, err := os.Open(filepath.Join(st.dir, runsFolder)); err == nil { // a new folder has none
		names, _ := runs.Readdirnames(0)
		runs.Close()
		for _, name := range names {
			if !yield(filepath.Join(st.dir, runsFolder, name, runFile)) {
				return
			}
		}
	}
	yield(filepath.Join(st.dir, File))
}

// studyOf returns the identity of the study that wrote a document. It is empty if
// the document is absent or damaged.
func studyOf(file string) string {
	var found struct{ Study string }
	if !readJSON(file, &found) {
		return ""
	}
	return found.Study
}

// readJSON reports whether a document is there as it was written.
func readJSON[T any](file string, document *T) bool {
	data, err := os.ReadFile(file)
	name := filepath.Base(file)
	return err == nil && !output.Damaged(filepath.Dir(file), name, name) && json.Unmarshal(data, document) == nil
}

// folder prepares to store a run, with any further files that must get their own names.
func (st *store) folder(name string, essential ...string) (*output.Folder, error) {
	folder, err := output.NewFolder(filepath.Join(st.dir, name), "study", append([]string{runFile}, essential...)...)
	if err == nil {
		folder.Guard = st.hold
	}
	return folder, err
}

func (st *store) notify(sentences ...string) {
	for _, sentence := range sentences {
		if st.options.Notice != nil {
			st.options.Notice(sentence)
		}
	}
}

// read fills in a run from its folder, if it is there and up to date.
func (st *store) read(run *Run, digest string) bool {
	var stored storedRun
	if !readJSON(filepath.Join(st.dir, run.Folder, runFile), &stored) || stored.Format > output.Format || stored.Study != st.identity {
		return false
	}
	if stored.Digest != digest {
		st.notify(run.Label + ": its problem, inputs or options have changed since it was stored, so it runs again")
		return false
	}
	if limit := st.options.TimeLimit; stored.TimeLimit > 0 && (limit <= 0 || limit > stored.TimeLimit) {
		st.notify(run.Label + ": it fell short under a shorter time limit, so it runs again")
		return false
	}
	run.Seconds, run.MinAngle, run.Report, run.measures = stored.Seconds, stored.MinAngle, stored.Report.Report(), stored.Measures
	run.Summary, run.Sample, run.Validation = stored.Summary, stored.Sample, stored.Validation
	if stored.Limit != nil {
		run.limit = stored.Limit.Report()
	}
	return true
}

func (st *store) write(ctx context.Context, folder *output.Folder, run *Run, digest string) error {
	stored := storedRun{
		Format: output.Format, Study: st.identity, Digest: digest, Seconds: run.Seconds, Report: output.StoreReport(run.Report),
		MinAngle: run.MinAngle, Measures: run.measures, Summary: run.Summary, Sample: run.Sample, Validation: run.Validation,
	}
	if run.limit != nil {
		stored.Limit = new(output.StoreReport(run.limit))
	}
	if !run.Report.Converged || run.limit != nil && !run.limit.Converged {
		stored.TimeLimit = st.options.TimeLimit
	}
	document, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	folder.AddBytes(output.SummaryFile, run.Summary)
	folder.AddBytes(runFile, document)
	err = folder.Commit(ctx)
	st.notify(folder.Notices...)
	return err
}
