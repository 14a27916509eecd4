package gmsh

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
)

// Error reports what is wrong with a file, and where.
type Error struct {
	// Where is "line 12" in text and "byte 3456" in binary data. It is empty for a
	// fault of the whole file.
	Where string
	// Reason says what was found and how to save the mesh instead.
	Reason string
}

func (e *Error) Error() string {
	if e.Where == "" {
		return e.Reason
	}
	return e.Where + ": " + e.Reason
}

// scanner reads the numbers of a file in either encoding. After its first error it
// returns zeros, so that callers need only check once in each loop.
type scanner struct {
	data []byte
	at   int
	// order is nil in a text file.
	order binary.ByteOrder
	// sizeWidth is the width of a binary count or tag.
	sizeWidth int
	section   string
	err       error
}

// failAt records the first error, with the place of the first word from offset on.
func (s *scanner) failAt(offset int, format string, args ...any) {
	if s.err != nil {
		return
	}
	where := fmt.Sprintf("byte %d", offset)
	if s.order == nil {
		rest := bytes.TrimLeft(s.data[offset:], " \t\r\n")
		before := s.data[:len(s.data)-len(rest)]
		if len(rest) == 0 {
			before = bytes.TrimRight(before, " \t\r\n")
		}
		where = fmt.Sprintf("line %d", 1+bytes.Count(before, []byte{'\n'}))
	}
	s.err = &Error{where, fmt.Sprintf(format, args...)}
}

func (s *scanner) cutOff() {
	s.failAt(len(s.data), "the file is cut off inside $%s; copy or save it again", s.section)
}

// line returns the rest of the line without the spaces round it.
func (s *scanner) line() []byte {
	line := s.data[s.at:]
	if end := bytes.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	rest := bytes.TrimPrefix(bytes.TrimPrefix(s.data[s.at+len(line):], []byte{'\r'}), []byte{'\n'})
	s.at = len(s.data) - len(rest)
	return bytes.TrimSpace(line)
}

// word returns the next run of characters above the space.
func (s *scanner) word() []byte {
	data, start := s.data, s.at
	for start < len(data) && data[start] <= ' ' {
		start++
	}
	end := start
	for end < len(data) && data[end] > ' ' {
		end++
	}
	s.at = end
	return data[start:end]
}

// unexpected reports the word that was just read.
func (s *scanner) unexpected(word []byte, wanted string) {
	switch {
	case len(bytes.TrimSpace(s.data[s.at:])) == 0 && !bytes.Equal(word, []byte("$End"+s.section)):
		s.cutOff()
	case bytes.HasPrefix(word, []byte("$")):
		s.failAt(s.at-len(word), "found %.30q where %s should be: $%s is too short for its count; save the mesh again", word, wanted, s.section)
	default:
		s.failAt(s.at-len(word), "found %.30q where %s should be in $%s; save the mesh again", word, wanted, s.section)
	}
}

// bits reads a binary number of 4 bytes, with its sign, or of 8.
func (s *scanner) bits(width int) uint64 {
	if len(s.data)-s.at < width {
		s.cutOff()
		return 0
	}
	s.at += width
	if width == 4 {
		return uint64(int32(s.order.Uint32(s.data[s.at-4:])))
	}
	return s.order.Uint64(s.data[s.at-8:])
}

// integer reads a whole number, which in a binary file has the given width.
func (s *scanner) integer(width int) int {
	if s.err != nil {
		return 0
	}
	if s.order != nil {
		return int(s.bits(width))
	}
	word := s.word()
	n, err := strconv.Atoi(string(word))
	if err != nil {
		s.unexpected(word, "a whole number")
		return 0
	}
	return n
}

// int and size read the format's types int and size_t.
func (s *scanner) int() int  { return s.integer(4) }
func (s *scanner) size() int { return s.integer(s.sizeWidth) }

func (s *scanner) float() float64 {
	if s.err != nil {
		return 0
	}
	if s.order != nil {
		return math.Float64frombits(s.bits(8))
	}
	word := s.word()
	x, err := strconv.ParseFloat(string(word), 64)
	if err != nil {
		s.unexpected(word, "a number")
	}
	return x
}

// checked returns the count that was just read if the rest of the file can hold so
// many records of that many numbers, and otherwise fails and returns 0.
func (s *scanner) checked(count, numbers int, records string) int {
	width := 2 // a digit and a space
	if s.order != nil {
		width = 4
	}
	if left := len(s.data) - s.at; count < 0 || count > left/(width*numbers) {
		s.failAt(s.at-1, "$%s counts %d %s, but the file is too short to hold them, with %d bytes left; "+
			"it is cut off or damaged, so copy or save it again", s.section, count, records, left)
	}
	if s.err != nil {
		return 0
	}
	return count
}

// textCount reads a count that is text even in a binary file.
func (s *scanner) textCount(numbers int, records string) int {
	order := s.order
	s.order = nil
	count := s.checked(s.int(), numbers, records)
	if s.order = order; order != nil {
		s.line()
	}
	return count
}

// endSection reads the marker that must follow the section's last record.
func (s *scanner) endSection() {
	if word := s.word(); string(word) != "$End"+s.section {
		s.unexpected(word, "$End"+s.section)
	}
}

// skipSection moves to the section's end marker.
func (s *scanner) skipSection() {
	length := bytes.Index(s.data[s.at:], []byte("$End"+s.section))
	if length < 0 {
		s.cutOff()
		return
	}
	s.at += length
}
