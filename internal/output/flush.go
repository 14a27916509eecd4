package output

import (
	"errors"
	"os"

	"golang.org/x/sync/errgroup"
)

// flush puts a file or a directory on the disk. It is a variable so that tests
// can watch the order.
var flush = func(name string, access int) error {
	file, err := os.OpenFile(name, access, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// flushAll waits for many files and folders at once, which lets the file system write them together.
func flushAll(files []string, folders ...string) error {
	var group errgroup.Group
	group.SetLimit(32)
	for _, name := range files {
		group.Go(func() error { return flush(name, os.O_WRONLY) })
	}
	for _, name := range folders {
		group.Go(func() error {
			_ = flush(name, os.O_RDONLY) // Windows and some network file systems cannot flush a directory
			return nil
		})
	}
	return group.Wait()
}

func flushFolders(names ...string) { _ = flushAll(nil, names...) }
