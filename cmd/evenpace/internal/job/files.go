package job

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/evenpace-go/evenpace/cmd/evenpace/internal/results"
)

// Files are where a job is kept. An empty Journal means Out with .journal added.
type Files struct {
	Input, Out, Journal, Report string
	// Name is the job's, which a database keeps it under.
	Name string
}

// journal returns the journal's path, or "" if it is no file.
func (f Files) journal() string {
	if f.Shared() {
		return ""
	}
	if f.Journal == "" && f.Out != "" {
		return f.Out + ".journal"
	}
	return f.Journal
}

// check refuses to overwrite anything but the job's own results, and says
// whether there is a journal to resume.
func (f Files) check() (resuming bool, err error) {
	// A file that cannot be examined is reported when it is opened.
	journal, _ := os.Stat(f.journal())
	resuming = journal != nil && journal.Size() > 0
	switch {
	case !isOrdinary(f.Out):
		return false, errors.New("--out must be an ordinary file, because each run rewrites it")
	case !isOrdinary(f.Report):
		return false, errors.New("--report must be an ordinary file, because each run rewrites it")
	case same(f.Input, f.Out), same(f.Input, f.journal()), same(f.Out, f.journal()):
		return false, errors.New("the input, --out and the journal must be three different files")
	case same(f.Report, f.Input), same(f.Report, f.Out), same(f.Report, f.journal()):
		return false, errors.New("--report must differ from the input, --out and the journal")
	case f.Shared() && !holdsResults(f.Out):
		return false, fmt.Errorf("%s holds something other than results, and would be overwritten; choose another --out", f.Out)
	case !f.Shared() && !resuming && showsWork(f.Out):
		return false, fmt.Errorf("%s exists but its journal %s does not, so every row would be sent. "+
			"To resume, restore the journal or name it with --journal; to start a new job, choose another --out", f.Out, f.journal())
	}
	return resuming, f.checkReport()
}

func (f Files) checkReport() error {
	if f.Report == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(f.Report)); err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	if ours, err := results.IsReport(f.Report); err != nil {
		return fmt.Errorf("--report: %w", err)
	} else if !ours {
		return fmt.Errorf("--report: %s holds something other than a report, and would be overwritten; choose another name", f.Report)
	}
	return nil
}

// open opens a file that the user named, where - is stdin.
func open(name string, stdin io.Reader) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(stdin), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isOrdinary(path string) bool {
	info, _ := os.Stat(path)
	return path != "-" && (info == nil || info.Mode().IsRegular())
}

func same(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b || os.SameFile(first, second)
}

func holdsResults(path string) bool {
	for _, err := range results.Read(path) {
		return err == nil
	}
	return true
}

// showsWork says whether a file holds anything but rows that were never sent,
// as it does when the disk filled before the journal could be made.
func showsWork(path string) bool {
	for line, err := range results.Read(path) {
		if err != nil || !line.Untried() {
			return true
		}
	}
	return false
}
