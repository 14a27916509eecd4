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

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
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
	Report     output.StoredReport  `json:"report"`
	Limit      *output.StoredReport `json:"limit,omitempty"`
	Measures   []measure            `json:"measures,omitempty"`
	Summary    json.RawMessage      `json:"summary"`
	Sample     json.RawMessage      `json:"sample,omitempty"`
	Validation json.RawMessage      `json:"validation,omitempty"`
}

// store keeps the runs of one study in its folder.
type store struct {
	dir, identity string
	options       Options
}

// claim makes sure that the folder holds no other study.
func (st *store) claim() error {
	files := []string{filepath.Join(st.dir, File)}
	entries, _ := os.ReadDir(filepath.Join(st.dir, runsFolder)) // a new folder has none
	for _, entry := range entries {
		files = append(files, filepath.Join(st.dir, runsFolder, entry.Name(), runFile))
	}
	for _, file := range files {
		if err := output.Recover(filepath.Dir(file)); err != nil {
			return err
		}
		var found struct{ Study string }
		if !readJSON(file, &found) || found.Study == "" || found.Study == st.identity {
			continue
		}
		if !st.options.Overwrite {
			return pde.Refuse(st.dir, "this folder holds another study, of %s: choose another with -o, or replace it with --overwrite", found.Study)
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

func readJSON[T any](file string, document *T) bool {
	data, err := os.ReadFile(file)
	return err == nil && json.Unmarshal(data, document) == nil
}

func (st *store) folder(name string) (*output.Folder, error) {
	return output.NewFolder(filepath.Join(st.dir, name), "study", runFile)
}

// read fills in a run from its folder, if it is there and up to date.
func (st *store) read(run *Run, digest string) bool {
	var stored storedRun
	if !readJSON(filepath.Join(st.dir, run.Folder, runFile), &stored) || stored.Format > output.Format {
		return false
	}
	if stored.Digest != digest {
		if st.options.Notice != nil {
			st.options.Notice(run.Label + ": its problem, inputs or options have changed since it was stored, so it runs again")
		}
		return false
	}
	run.Seconds, run.Report, run.measures = stored.Seconds, stored.Report.Report(), stored.Measures
	run.Summary, run.Sample, run.Validation = stored.Summary, stored.Sample, stored.Validation
	if stored.Limit != nil {
		run.limit = stored.Limit.Report()
	}
	return true
}

func (st *store) write(ctx context.Context, folder *output.Folder, p *problems.Problem, run *Run, digest string) error {
	stored := storedRun{
		Format: output.Format, Study: st.identity, Digest: digest, Seconds: run.Seconds, Report: output.StoreReport(run.Report),
		Measures: run.measures, Summary: run.Summary, Sample: run.Sample, Validation: run.Validation,
	}
	if run.limit != nil {
		stored.Limit = new(output.StoreReport(run.limit))
	}
	document, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	for name, data := range p.Files() {
		folder.AddBytes(name, data)
	}
	folder.AddBytes(output.SummaryFile, run.Summary)
	folder.AddBytes(runFile, document)
	return folder.Commit(ctx)
}
