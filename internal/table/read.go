package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/fempde/fempde/internal/huge"
)

// MaxBytes is the limit on a file of data, as stored and once unpacked.
const MaxBytes = 1 << 30

// The limits on the numbers in an array, and on the columns of text.
const (
	maxValues  = 1 << 27
	maxColumns = 1_000_000
)

var errTooLarge = errors.New("its size is past the limit of 1 GiB and 134 million numbers")

// ReadFile returns the contents of an input file of any kind. It refuses one of more than
// limit bytes, or more than there is memory for, without reading all of it.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data, err := readAll(file, info.Size(), limit)
	if pathError := new(os.PathError); err != nil && !errors.As(err, &pathError) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, err
}

// readAll reads a source that is expected to have so many bytes. A pipe or a device
// tells none, and may never end.
func readAll(source io.Reader, expected int64, limit int) (data []byte, err error) {
	const first, growth = 1 << 16, 4
	tooLarge := fmt.Errorf("its size is past the limit of %d MB", limit>>20)
	if expected > int64(limit) {
		return nil, tooLarge
	}
	for room := min(first, limit+1); ; room = min(growth*room, limit+1) {
		if len(data) > 0 && int64(len(data)) <= expected {
			room = int(expected) + 1
		}
		if err := checkRoom(0, room); err != nil {
			return nil, err
		}
		data = append(make([]byte, 0, room), data...)
		n, err := io.ReadFull(source, data[len(data):room])
		switch data = data[:len(data)+n]; {
		case err == io.EOF || err == io.ErrUnexpectedEOF:
			return data, nil
		case err != nil:
			return nil, err
		case len(data) > limit:
			return nil, tooLarge
		case len(bytes.TrimLeft(data, "\x00")) == 0:
			return nil, errors.New("it holds nothing but zero bytes")
		}
	}
}

// checkRoom returns an error if there is no memory for so many numbers and other bytes.
// Whoever reads an array takes at least one copy of it.
func checkRoom(values, others int) error {
	if err := huge.Check(2*8*float64(values) + float64(others)); err != nil {
		return fmt.Errorf("to be read, %w", err)
	}
	return nil
}
