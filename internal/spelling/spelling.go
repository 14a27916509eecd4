// Package spelling tells what a misspelt word may have been meant as.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest names the choice that is nearest to word, or else all of them.
func Suggest(word string, choices []string) string {
	if best := Nearest(word, choices); best != "" {
		return "did you mean " + best + "?"
	}
	return "choose from " + strings.Join(choices, ", ")
}

// Nearest returns the choice that is nearest to word, or nothing if none is near.
func Nearest(word string, choices []string) string {
	const longest = 100
	word = strings.ToLower(word[:min(len(word), longest)])
	best, least := "", min(len(word), 2+len(word)/4)
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	return best
}
