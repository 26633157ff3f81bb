package journal

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
)

// Neighbour is another job that is kept in the same folder or database.
type Neighbour struct {
	// Name is its journal's path, or its name in the database.
	Name  string
	Job   Job
	Store Store
}

// Neighbours implements Store. It passes over what it cannot read.
func (path File) Neighbours() (found []Neighbour, err error) {
	dir := filepath.Dir(string(path))
	files, err := os.ReadDir(dir)
	self, _ := os.Stat(string(path))
	for _, file := range files {
		other := filepath.Join(dir, file.Name())
		if info, _ := os.Stat(other); info == nil || !info.Mode().IsRegular() || os.SameFile(self, info) {
			continue
		}
		if job := jobAt(other); job.Name != "" {
			found = append(found, Neighbour{other, job, File(other)})
		}
	}
	return found, err
}

// signpostSize is the bytes of a signpost and its commit.
const signpostSize = 2*(frameHead+frameTail) + 8 + 4

// jobAt follows the signpost that ends a closed journal, since a folder may hold a year of large ones.
func jobAt(path string) (job Job) {
	file, err := os.Open(path)
	if err != nil {
		return Job{}
	}
	defer file.Close()
	end, err := readHeader(file)
	if err != nil {
		return Job{}
	}
	frameAt := func(at int64, want kind) []byte {
		if f, err := readFrame(io.NewSectionReader(file, at, end.end-at), nil); err == nil && f.kind() == want {
			return f.payload()
		}
		return nil
	}
	if signpost := frameAt(max(0, end.end-signpostSize), signpostFrame); len(signpost) == 8 &&
		json.Unmarshal(frameAt(int64(order.Uint64(signpost)), jobFrame), &job) == nil {
		return job
	}
	c := &contents{file: file}
	_ = c.load() // as far as it goes
	return c.Job
}

// Neighbours implements Store.
func (s Shared) Neighbours() (found []Neighbour, err error) {
	// The job has been opened, so the address is right and the database is worth waiting for.
	err = outlast(longestTimeout, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), longestTimeout)
		defer cancel()
		found = nil
		return s.Log.Others(ctx, func(name string, label []byte, log Log) {
			if n := (Neighbour{Name: name, Store: Shared{log}}); json.Unmarshal(label, &n.Job) == nil {
				found = append(found, n)
			}
		})
	})
	return found, err
}
