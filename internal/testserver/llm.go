package testserver

type prompt struct{}
