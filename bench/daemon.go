package main

import (
	"bytes"
	"fmt"
	"net"
	"os/exec"
	"time"
)

// findProgram returns "" if the program is not installed.
func findProgram(name string) string {
	// Debian keeps nginx outside an ordinary user's PATH.
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// startDaemon returns once the program is listening on address.
func startDaemon(address, program string, args ...string) (kill func(), err error) {
	var output bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); close(exited) }()
	kill = func() { _ = cmd.Process.Kill(); <-exited }

	for deadline := time.After(10 * time.Second); ; {
		select {
		case <-exited:
			return nil, fmt.Errorf("%s exited: %s", program, &output)
		case <-deadline:
			kill()
			return nil, fmt.Errorf("%s is not listening on %s: %s", program, address, &output)
		case <-time.After(10 * time.Millisecond):
		}
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return kill, nil
		}
	}
}
