package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// workshop is a scratch folder with the evenpace command built in it.
type workshop struct{ dir, command string }

// inWorkshop expects to run in the benchmark's own folder.
func inWorkshop(work func(workshop) error) error {
	dir, err := os.MkdirTemp("", "evenpace-bench")
	if err != nil {
		return err
	}
	w := workshop{dir, filepath.Join(dir, "evenpace.exe")}
	if err = finish(exec.Command("go", "build", "-C", "..", "-o", w.command, "./cmd/evenpace")); err == nil {
		err = work(w)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// finish runs a program, and puts what it printed in its error.
func finish(cmd *exec.Cmd) error {
	if printed, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd.Args[0], err, printed)
	}
	return nil
}
