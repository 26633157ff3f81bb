package journal

import (
	"errors"
	"os"
	"time"

	"github.com/evenpace-go/evenpace/batch/internal/journal/format1"
	"github.com/evenpace-go/evenpace/internal/scratch"
)

// Inspect implements Store.
func (f File) Inspect(look func(r Reader, running bool) error) error {
	path := string(f)
	file, err := os.Open(path)
	if err != nil {
		return openError(path, err)
	}
	defer file.Close()
	running, err := isLocked(path)
	if err != nil {
		return openError(path, err)
	}

	c := &contents{file: file}
	if format1.Is(file) {
		converted, err := scratch.NewFile("")
		if err != nil {
			return err
		}
		defer converted.Close()
		if err := convert(file, converted.File); errors.Is(err, ErrDamaged) && running {
			return ErrLocked // format 1 is rewritten in place, so it may only have changed under us
		} else if err != nil {
			return openError(path, err)
		}
		c.file = converted.File
	}
	// A read can catch the header in the middle of being rewritten.
	for tries := 1; ; tries++ {
		if err = c.load(); err == nil {
			return look(c, running)
		} else if !errors.Is(err, errBadHeader) || tries == 3 {
			return openError(path, err)
		}
		time.Sleep(lockPause)
	}
}
