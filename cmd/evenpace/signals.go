package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
)

var (
	errInterrupted = errors.New("interrupted")
	errNoReader    = errors.New("the program that read the output has gone")
)

// drainOnSignals lets requests in flight be answered before the process ends.
// Only a second request to stop ends it at once: a terminal that closes may
// hang up twice, and asks for nothing.
func drainOnSignals(drain context.CancelCauseFunc) {
	// A socket that breaks raises SIGPIPE too, so it is the output that is watched.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		asked := false
		for received := range signals {
			if asked && received != syscall.SIGHUP {
				fmt.Fprintln(os.Stderr, "\nExiting. Requests that were in flight are unknown.")
				os.Exit(exitInterrupted)
			}
			asked = asked || received != syscall.SIGHUP
			drain(errInterrupted)
			fmt.Fprintln(os.Stderr, "\nStopping once the requests in flight are answered. Interrupt again to exit now.")
		}
	}()
}

// drainOnBrokenPipe returns a writer to file. A terminal stays a file, so that it can be known for one.
func drainOnBrokenPipe(file *os.File, drain context.CancelCauseFunc) io.Writer {
	if info, err := file.Stat(); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return file
	}
	return pipe{file, drain}
}

type pipe struct {
	to    io.Writer
	drain context.CancelCauseFunc
}

func (p pipe) Write(text []byte) (int, error) {
	n, err := p.to.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		p.drain(errNoReader)
		return len(text), nil // nobody is left to tell
	}
	return n, err
}
