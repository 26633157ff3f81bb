package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"os/exec"
)

// roleVariable makes this program, or its test binary, act as a child.
const roleVariable = "EVENPACE_BENCH_ROLE"

type role string

const (
	simulatorRole role = "simulator"
	overloadRole  role = "overload"
	workerRole    role = "worker"
)

// playRole returns only if this process is not a child.
func playRole() {
	var err error
	switch input, output := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); role(os.Getenv(roleVariable)) {
	case simulatorRole:
		err = answer(input, output, simulation.play)
	case overloadRole:
		err = answer(input, output, simulation.playOverload)
	case workerRole:
		err = worker(input, output)
	case bareProxyRole:
		err = bareProxy(input, output)
	default:
		return
	}
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

// child is a copy of this program, which speaks JSON on its standard streams.
type child struct {
	*json.Encoder
	*json.Decoder
	cmd *exec.Cmd
}

func startChild(ctx context.Context, as role, env ...string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(append(os.Environ(), env...), roleVariable+"="+string(as)), os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &child{json.NewEncoder(input), json.NewDecoder(output), cmd}, cmd.Start()
}

func (c *child) kill() { _ = c.cmd.Process.Kill() }

func (c *child) stop() {
	c.kill()
	_ = c.cmd.Wait()
}
