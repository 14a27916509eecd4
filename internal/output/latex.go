package output

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// LaTeXDocument returns a document around tables from [Table.LaTeX].
func LaTeXDocument(tables string) string {
	var w strings.Builder
	w.WriteString(`\documentclass{article}
\usepackage{booktabs,graphicx,siunitx}
% A table that is wider than the page is shrunk.
\newsavebox{\held}
\newenvironment{fitted}{\begin{lrbox}{\held}}{\end{lrbox}%
  \ifdim\wd\held>\linewidth\resizebox{\linewidth}{!}{\usebox{\held}}\else\usebox{\held}\fi}
`)
	foreign := slices.DeleteFunc([]rune(tables), func(r rune) bool { return r <= unicode.MaxASCII })
	slices.Sort(foreign)
	if len(foreign) > 0 {
		w.WriteString("% pdflatex prints a code for these characters. To see them, delete these lines and load a font that has them.\n")
	}
	for _, r := range slices.Compact(foreign) {
		fmt.Fprintf(&w, "\\ifdefined\\DeclareUnicodeCharacter\\DeclareUnicodeCharacter{%04X}{[U+%04[1]X]}\\fi\n", r)
	}
	return w.String() + "\\begin{document}\n" + tables + "\n\\end{document}\n"
}

// LaTeX returns the table under a heading, with the rules of booktabs. Columns of numbers are
// siunitx's. A tabular cannot break across pages, so a long table becomes several.
func (t Table) LaTeX(heading string) string {
	const pageRows = 40
	columns := make([]string, len(t.Header))
	for j := range columns {
		columns[j] = t.latexColumn(j)
	}
	var w strings.Builder
	row := func(cells []string, numbers bool) {
		set := make([]string, len(cells))
		for j, cell := range cells {
			// The braces also keep a leading [ or * from being read as part of the last \\.
			if set[j] = "{" + latexText(cell) + "}"; numbers && columns[j] != "l" && latexNumber.MatchString(cell) {
				set[j] = cell
			}
		}
		fmt.Fprintf(&w, "%s \\\\\n", strings.Join(set, " & "))
	}
	title := heading
	for rows := range slices.Chunk(t.Rows, pageRows) {
		fmt.Fprintf(&w, "\n\\begin{center}\n{}%s\\par\\nopagebreak\\smallskip\n\\begin{fitted}\n", latexText(title))
		fmt.Fprintf(&w, "\\begin{tabular}{%s}\n\\toprule\n", strings.Join(columns, " "))
		row(t.Header, false)
		w.WriteString("\\midrule\n")
		for _, cells := range rows {
			row(cells, true)
		}
		w.WriteString("\\bottomrule\n\\end{tabular}\n\\end{fitted}\n\\end{center}\n")
		title = heading + " (continued)"
	}
	return w.String()
}

// latexNumber matches a number's sign and whole part, its decimals and its exponent.
var latexNumber = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d+))?(?:e([-+]?)0*(\d+))?$`)

// latexColumn aligns column j on its decimal points if it holds only numbers and gaps.
func (t Table) latexColumn(j int) string {
	var widths [5]int
	for _, row := range t.Rows {
		parts := latexNumber.FindStringSubmatch(row[j])
		if parts == nil && row[j] != "" {
			return "l"
		}
		for k := 1; k < len(parts); k++ {
			widths[k-1] = max(widths[k-1], len(parts[k]))
		}
	}
	format := fmt.Sprintf("%s%d.%d", strings.Repeat("-", widths[0]), max(1, widths[1]), widths[2])
	if widths[4] > 0 {
		format += fmt.Sprint("e-", widths[4])
	}
	return "S[table-format=" + format + "]"
}

// latexText sets the numbers in a phrase as such, and the rest as text.
func latexText(phrase string) string {
	words := strings.Fields(phrase)
	for i, word := range words {
		if words[i] = latexWord(Printable(word)); latexNumber.MatchString(word) {
			words[i] = `\num{` + word + "}"
		}
	}
	return strings.Join(words, " ")
}

// latexWord spells each character, with its accents, in commands that need no
// package. One that has no such spelling stays as it was typed.
func latexWord(word string) string {
	var w strings.Builder
	for word != "" {
		end := norm.NFC.NextBoundaryInString(word, true)
		if spelt, ok := latexCharacter(word[:end]); ok {
			w.WriteString(spelt)
		} else {
			for _, r := range word[:end] {
				if spelt, ok = latexCharacter(string(r)); !ok {
					spelt = string(r)
				}
				w.WriteString(spelt)
			}
		}
		word = word[end:]
	}
	return w.String()
}

// latexCharacter spells a character and the accents that follow it.
func latexCharacter(character string) (spelt string, ok bool) {
	runes := []rune(norm.NFC.String(character))
	if r := runes[0]; len(runes) == 1 {
		switch {
		case latexLetters[r] != "":
			return latexLetters[r], true
		case latexSymbols[r] != "":
			return "$" + latexSymbols[r] + "$", true
		case strings.ContainsRune("&%$#_{}", r):
			return `\` + string(r), true
		case r <= unicode.MaxASCII:
			return string(r), true
		}
	}
	// Unicode takes the rest apart: ² is a 2, µ is μ, and é is an e with an accent.
	parts := []rune(norm.NFKD.String(character))
	last := parts[len(parts)-1]
	switch {
	case len(parts) > 1 && latexAccents[last] != "":
		spelt, ok = latexCharacter(string(parts[:len(parts)-1]))
		return latexAccents[last] + "{" + spelt + "}", ok
	case len(runes) > 1 || last == runes[0]:
		return "", false
	}
	spelt = latexWord(string(parts))
	if strings.ContainsRune(superscripts, runes[0]) {
		spelt = `\textsuperscript{` + spelt + "}"
	} else if strings.ContainsRune(subscripts, runes[0]) {
		spelt = `\textsubscript{` + spelt + "}"
	}
	return spelt, !strings.ContainsFunc(spelt, func(r rune) bool { return r > unicode.MaxASCII })
}

const (
	superscripts = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ"
	subscripts   = "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ"
)

var latexAccents = map[rune]string{
	0x300: "\\`", 0x301: `\'`, 0x302: `\^`, 0x303: `\~`, 0x304: `\=`, 0x306: `\u`, 0x307: `\.`, 0x308: `\"`,
	0x30a: `\r`, 0x30b: `\H`, 0x30c: `\v`, 0x323: `\d`, 0x327: `\c`, 0x331: `\b`,
}

// latexLetters holds commands for text, and the Greek letters that look like Latin ones.
var latexLetters = map[rune]string{
	'\\': `\textbackslash{}`, '^': `\textasciicircum{}`, '~': `\textasciitilde{}`, '"': `\texttt{"}`,
	'ß': `\ss{}`, 'æ': `\ae{}`, 'Æ': `\AE{}`, 'œ': `\oe{}`, 'Œ': `\OE{}`, 'ø': `\o{}`, 'Ø': `\O{}`, 'ł': `\l{}`, 'Ł': `\L{}`, 'ı': `\i{}`,
	'–': `\textendash{}`, '—': `\textemdash{}`, '‘': "`{}", '’': "'{}", '“': "``", '”': "''",
	'Α': "A", 'Β': "B", 'Ε': "E", 'Ζ': "Z", 'Η': "H", 'Ι': "I", 'Κ': "K", 'Μ': "M", 'Ν': "N", 'Ο': "O", 'Ρ': "P", 'Τ': "T", 'Χ': "X",
}

// latexSymbols holds commands for mathematics.
var latexSymbols = map[rune]string{
	'α': `\alpha`, 'β': `\beta`, 'γ': `\gamma`, 'δ': `\delta`, 'ε': `\varepsilon`, 'ϵ': `\epsilon`, 'ζ': `\zeta`, 'η': `\eta`,
	'θ': `\theta`, 'ϑ': `\vartheta`, 'ι': `\iota`, 'κ': `\kappa`, 'λ': `\lambda`, 'μ': `\mu`, 'ν': `\nu`, 'ξ': `\xi`, 'ο': "o",
	'π': `\pi`, 'ϖ': `\varpi`, 'ρ': `\rho`, 'ϱ': `\varrho`, 'σ': `\sigma`, 'ς': `\varsigma`, 'τ': `\tau`, 'υ': `\upsilon`,
	'φ': `\varphi`, 'ϕ': `\phi`, 'χ': `\chi`, 'ψ': `\psi`, 'ω': `\omega`,
	'Γ': `\Gamma`, 'Δ': `\Delta`, 'Θ': `\Theta`, 'Λ': `\Lambda`, 'Ξ': `\Xi`, 'Π': `\Pi`, 'Σ': `\Sigma`, 'Υ': `\Upsilon`,
	'Φ': `\Phi`, 'Ψ': `\Psi`, 'Ω': `\Omega`, '∆': `\Delta`,
	'<': "<", '>': ">", '|': "|", '−': "-", '±': `\pm`, '∓': `\mp`, '×': `\times`, '÷': `\div`, '·': `\cdot`, '⋅': `\cdot`,
	'∗': `\ast`, '∘': `\circ`, '⊗': `\otimes`, '°': `^\circ`, '′': "'", '⁄': "/", '≤': `\leq`, '≥': `\geq`, '≠': `\neq`,
	'≈': `\approx`, '∼': `\sim`, '≡': `\equiv`, '∝': `\propto`, '∈': `\in`, '∞': `\infty`, '∂': `\partial`, '∇': `\nabla`,
	'∫': `\int`, '∑': `\sum`, '∏': `\prod`, '√': `\surd`, '‖': `\|`, '⟨': `\langle`, '⟩': `\rangle`, '→': `\to`,
	'←': `\leftarrow`, '↔': `\leftrightarrow`, '⊥': `\perp`, '†': `\dagger`, 'ℓ': `\ell`, 'ℏ': `\hbar`, 'ħ': `\hbar`,
}
