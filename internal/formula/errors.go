package formula

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a fault at one place in a formula.
type Error struct {
	// Parameter names the parameter in whose formula the fault lies, if any.
	Parameter string
	// Position counts characters from one.
	Position int
	// Excerpt is the formula or, of a long one, the part around the fault.
	Excerpt string
	Cause   string
}

func (e *Error) Error() string {
	where := ""
	if e.Parameter != "" {
		where = "in parameter " + e.Parameter + ", "
	}
	return fmt.Sprintf("%sat position %d of %q: %s", where, e.Position, e.Excerpt, e.Cause)
}

// faultAt returns an error about the character text[at].
func faultAt(text []rune, at int, format string, args ...any) error {
	const reach = 40
	lo, hi := max(0, at-reach), min(len(text), at+reach)
	excerpt := strings.Join(strings.Fields(string(text[lo:hi])), " ")
	if lo > 0 {
		excerpt = "…" + excerpt
	}
	if hi < len(text) {
		excerpt += "…"
	}
	return &Error{Position: at + 1, Excerpt: excerpt, Cause: fmt.Sprintf(format, args...)}
}

// inParameter blames a parameter for an error that none further in has caused.
func inParameter(name string, err error) error {
	var fault *Error
	if errors.As(err, &fault) && fault.Parameter == "" {
		fault.Parameter = name
	}
	return err
}

// closest returns the candidate that name most likely misspells, or "".
func closest(name string, candidates []string) string {
	length := len([]rune(name))
	best, least := "", min(2, length/2)+1
	if length == 3 {
		least++ // two swapped letters count twice
	}
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		if len(candidate) > 4*len(name) || len(name) > 100 {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < least && (length != 3 || distance < 2 || sameLetters(name, candidate)) {
			best, least = candidate, distance
		}
	}
	return best
}

func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]rune(a))), slices.Sorted(slices.Values([]rune(b))))
}
