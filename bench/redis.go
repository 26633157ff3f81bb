package main

import (
	"errors"
	"net"
	"os"
)

// redisServer saves nothing, so it is empty after each launch.
type redisServer struct {
	address, dir string
	kill         func()
}

func startRedis() (*redisServer, error) {
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "evenpace-redis")
	if err != nil {
		return nil, err
	}
	r := &redisServer{address: address, dir: dir}
	if err := r.launch(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return r, nil
}

func (r *redisServer) launch() error {
	host, port, _ := net.SplitHostPort(r.address)
	kill, err := startDaemon(r.address, findProgram("redis-server"), "--bind", host, "--port", port, "--dir", r.dir, "--save", "")
	if err == nil {
		r.kill = kill
	}
	return err
}

func (r *redisServer) stop() {
	r.kill()
	_ = os.RemoveAll(r.dir)
}
