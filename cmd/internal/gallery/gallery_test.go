package main

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fempde/fempde/cmd/internal/app"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"fempde": func() { os.Exit(app.Main()) }})
}

const root = "../../.."

func readPage(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(root, pageFile))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// findingOn returns what the page says that an entry's command has shown.
func (e entry) findingOn(t *testing.T, page string) string {
	section, _ := e.sectionOf(page)
	rest, opens := strings.CutPrefix(section, e.opening())
	finding, picture, _ := strings.Cut(rest, "\n\n![")
	_, picture, _ = strings.Cut(strings.TrimSuffix(picture, ")\n"), "](")
	if _, err := os.Stat(filepath.Join(root, "docs", picture)); !opens || picture == "" || err != nil || strings.Contains(finding, unexpected) {
		t.Errorf("the page is out of step with %s: regenerate it", e.name)
	}
	return finding
}

func TestThePageShowsTheEntries(t *testing.T) {
	page := readPage(t)
	for _, e := range entries() {
		e.findingOn(t, page)
	}
	if !strings.HasPrefix(page, opening) || strings.Count(page, "\n## ") != len(entries()) {
		t.Error("the page has more than the entries")
	}
}

// The entries that take about a second are run, and must give the page's numbers.
func TestQuickEntries(t *testing.T) {
	if testing.Short() {
		t.Skip("runs several studies")
	}
	page, dir := readPage(t), t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(root, folder))); err != nil {
		t.Fatal(err)
	}
	number := regexp.MustCompile(`\d+\.?\d*(e-\d+)?`)
	for _, e := range entries() {
		if !strings.Contains(" grid unstructured step bandwidth decay riccati rate recovery rejections stein-gap kramers ordering ", " "+e.name+" ") {
			continue
		}
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			finding, err := e.find("fempde", dir, "--no-plots")
			got, want := number.FindAllString(finding, -1), number.FindAllString(e.findingOn(t, page), -1)
			if err != nil || len(got) != len(want) {
				t.Fatalf("%s\n%v", finding, err)
			}
			for i := range got {
				a, _ := strconv.ParseFloat(got[i], 64)
				b, _ := strconv.ParseFloat(want[i], 64)
				if math.Abs(a-b) > 0.1*b+1e-4 {
					t.Errorf("the page has %s for %s in\n%s", want[i], got[i], finding)
				}
			}
		})
	}
}
