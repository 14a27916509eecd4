package output

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
)

// contents returns the visible files under dir.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasSuffix(name, manifestSuffix) {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			files[name] = string(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func commit(dir, command string, files map[string]string) error {
	f, err := NewFolder(dir, command, command+".json")
	if err != nil {
		return err
	}
	for name, content := range files {
		f.Add(name, func(w io.Writer) error {
			if _, err := io.WriteString(w, content); err != nil || content != "full disk" {
				return err
			}
			return errors.New(content)
		})
	}
	return f.Commit(context.Background())
}

func TestFolder(t *testing.T) {
	type files = map[string]string
	earlier := files{"solve.json": "1", "a.png": "1", "inputs/data.csv": "1"}
	for name, c := range map[string]struct {
		theirs, next, want files
		command            string
		fails              bool
	}{
		"stale files go": {next: files{"solve.json": "2"}, want: files{"solve.json": "2"}},
		"others' files stay": {
			theirs: files{"notes.txt": "mine", "inputs/more.csv": "mine"}, next: files{"solve.json": "2"},
			want: files{"solve.json": "2", "notes.txt": "mine", "inputs/more.csv": "mine"},
		},
		"an edited file is no longer ours": {
			theirs: files{"a.png": "x"}, next: files{"solve.json": "2"}, want: files{"solve.json": "2", "a.png": "x"},
		},
		"a file in the way keeps its name": {
			theirs: files{"problem.toml": "mine"}, next: files{"solve.json": "2", "problem.toml": "2"},
			want: files{"solve.json": "2", "problem.toml": "mine", "problem.1.toml": "2"},
		},
		"a name to give way to may be spoken for": {
			theirs: files{"a.png": "x"}, next: files{"solve.json": "2", "a.png": "2", "a.1.png": "3"},
			want: files{"solve.json": "2", "a.png": "x", "a.2.png": "2", "a.1.png": "3"},
		},
		"an essential file in the way is refused": {
			command: "mesh", theirs: files{"mesh.json": "mine"}, next: files{"mesh.json": "2"}, fails: true,
			want: files{"mesh.json": "mine", "solve.json": "1", "a.png": "1", "inputs/data.csv": "1"},
		},
		"a damaged essential file is set aside": {
			theirs: files{"solve.json": "", "solve.damaged.json": "older"}, next: files{"solve.json": "2"},
			want: files{"solve.json": "2", "solve.damaged.json": "older", "solve.damaged.1.json": ""},
		},
		"a damaged manifest loses no file": {
			theirs: files{manifestName("solve"): "{"}, next: files{"solve.json": "2"},
			want: files{"solve.json": "2", "solve.damaged.json": "1", "a.png": "1", "inputs/data.csv": "1"},
		},
		"a failure keeps the earlier result": {next: files{"solve.json": "2", "a.png": "full disk"}, want: earlier, fails: true},
		"another command's result stays": {
			command: "mesh", next: files{"mesh.json": "2", "a.png": "2"},
			want: files{"solve.json": "1", "mesh.json": "2", "a.png": "2", "inputs/data.csv": "1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "new", "out")
			if err := commit(dir, "solve", earlier); err != nil {
				t.Fatal(err)
			}
			for name, content := range c.theirs {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if c.command == "" {
				c.command = "solve"
			}
			if err := commit(dir, c.command, c.next); (err != nil) != c.fails {
				t.Errorf("error: %v", err)
			}
			if got := contents(t, dir); !maps.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestAnEqualFileStaysTheUsers(t *testing.T) {
	dir := t.TempDir()
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "problem.toml"), []byte("same"), 0o666),
		commit(dir, "solve", map[string]string{"solve.json": "1", "problem.toml": "same"}),
		commit(dir, "solve", map[string]string{"solve.json": "2"}))
	if got := contents(t, dir); err != nil || got["problem.toml"] != "same" || len(got) != 2 {
		t.Errorf("got %v, %v", got, err)
	}
}

func testReport() *pde.Report {
	return &pde.Report{
		Equation: "transport", Converged: true, HasErrors: true, Unknowns: 9,
		Results: pde.Quantities{{Name: "action", Value: math.Inf(1), Error: 0.5}},
		Frames: []pde.Frame{{Time: 0.5, Quantities: pde.Quantities{
			{Name: "mass", Value: 1, Role: pde.Diagnostic},
			{Group: pde.Observables, Name: `a."b"`, Value: 2, Error: 0.25, Scale: 3},
			{Name: "form", Index: []int{0, 0}, Value: 3, Error: 1e-9},
			{Name: "form", Index: []int{0, 1}, Value: 4, Error: 2e-9},
		}}},
	}
}

func TestSummary(t *testing.T) {
	data, err := Summary(testReport(), &pde.ToleranceError{Limit: "why"})
	var compact bytes.Buffer
	if err = errors.Join(err, json.Compact(&compact, data)); err != nil {
		t.Fatal(err)
	}
	want := `{"format":1,"equation":"transport","converged":false,"limit":"why","unknowns":9,` +
		`"seconds":{"total":0,"mesh":0,"assemble":0,"solve":0},"results":{"action":null},` +
		`"frames":[{"time":0.5,"mass":1,"observables":{"a.\"b\"":2},"form":[[3,4]],"probes":{"density":[]}}],` +
		`"errors":{"results":{"action":0.5},"frames":[{"observables":{"a.\"b\"":0.25},"form":[[1e-09,2e-09]],"probes":{"density":[]}}]}}`
	if compact.String() != want {
		t.Errorf("got  %s\nwant %s", &compact, want)
	}
}

func TestStoredComesBack(t *testing.T) {
	dir := t.TempDir()
	stored := Stored{Name: "n", Problem: "text", Particles: 3, Inputs: "hash", Report: testReport()}
	state := pde.State{"u": {Shape: []int{1, 2, 2}, Floats: []float64{1, math.Inf(-1), 3, 4}}, "cells": {Shape: []int{2}, Ints: []int32{-1, 7}}}
	f, err := NewFolder(dir, "solve", SummaryFile)
	if err != nil {
		t.Fatal(err)
	}
	f.AddBytes(SummaryFile, nil)
	f.Add(StoredFile, stored.Write)
	f.Add(ArraysFile, func(w io.Writer) error { return WriteState(w, state) })
	if err := f.Commit(t.Context()); err != nil {
		t.Fatal(err)
	}
	gotStored, gotState, err := ReadStored(dir)
	if err != nil || !reflect.DeepEqual(gotStored, stored) || !reflect.DeepEqual(gotState, state) {
		t.Errorf("got %+v, %v, %v", gotStored, gotState, err)
	}
	if err := os.Truncate(filepath.Join(dir, ArraysFile), 200); err != nil {
		t.Fatal(err)
	}
	if _, _, err := ReadStored(dir); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a cut-off file gave %v", err)
	}
}

func TestAStateThatUnpacksWithoutEndIsRefused(t *testing.T) {
	var data bytes.Buffer
	archive, file := zip.NewWriter(&data), filepath.Join(t.TempDir(), ArraysFile)
	_, err := archive.CreateRaw(&zip.FileHeader{Name: "u.npy", Method: zip.Deflate, UncompressedSize64: 1 << 31})
	if err = errors.Join(err, archive.Close(), os.WriteFile(file, data.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
	if _, err := readState(file); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestPlusMinus(t *testing.T) {
	for want, c := range map[string][2]float64{
		"1.2346 ± 3e-04":          {1.23456, 2.1e-4},
		"-1235 ± 4e+01":           {-1234.56, 40},
		"0 ± 1e-09":               {-3e-17, 1e-9},
		"1.230e-07 ± 1e-10":       {1.23e-7, 1e-10},
		"2.0000000000000 ± 1e-20": {2, 1e-20},
		"+Inf ± NaN":              {math.Inf(1), math.NaN()},
	} {
		if got := PlusMinus(c[0], c[1]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	table := Table{Header: []string{"a_b", "v"}, Rows: [][]string{{`=\x{1}%`, "-1.5e-03"}}}
	var csv strings.Builder
	if err := table.WriteCSV(&csv); err != nil || csv.String() != "a_b,v\n'=\\x{1}%,-1.5e-03\n" {
		t.Errorf("CSV: %q, %v", &csv, err)
	}
	if want := `{=\textbackslash{}x\{1\}\%} & -1.5e-03 \\`; !strings.Contains(table.LaTeX(""), want) || !strings.Contains(table.LaTeX(""), "{l S[table-format=-1.1e-1]}") {
		t.Errorf("LaTeX: %s", table.LaTeX(""))
	}
	if got, want := latexText("σ²µ₁ é 𝜏≤1 温度"), `$\sigma$\textsuperscript{2}$\mu$\textsubscript{1} \'{e} $\tau$$\leq$1 温度`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
