//go:build !linux

package proxy

// Here a hang-up is known only once net/http has read it.

func watchCaller(*passage) (stop func()) { return func() {} }

func noticeHangups() {}
