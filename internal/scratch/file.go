// Package scratch keeps a job's working data on disk, so that memory stays flat.
package scratch

import "os"

// File is a temporary file that is gone once closed.
type File struct {
	*os.File
	unlinked bool
}

// NewFile creates a File in dir, or in the system's directory if dir is empty.
func NewFile(dir string) (*File, error) {
	file, err := os.CreateTemp(dir, ".evenpace-*")
	if err != nil {
		return nil, err
	}
	// Where an open file can be unlinked, even a killed process leaves nothing.
	return &File{File: file, unlinked: os.Remove(file.Name()) == nil}, nil
}

// Close closes and removes the file.
func (f *File) Close() error {
	if err := f.File.Close(); err != nil || f.unlinked {
		return err
	}
	return os.Remove(f.Name())
}
