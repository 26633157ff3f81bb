package proxy

import (
	"errors"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// hangups asks the kernel which callers have gone. net/http learns that on a
// goroutine of its own, which a retry that comes at once would often overtake.
// Descriptors belong to the process, so there is one for all proxies.
var hangups struct {
	// passages holds a *passage under the descriptor of its caller's socket.
	passages sync.Map
	// mu keeps a write waiting while another deals with the hang-ups that came before both.
	mu sync.Mutex
}

// poller lasts as long as the process. If it cannot be made, every call on it fails, and net/http's word must do.
var poller = sync.OnceValue(func() int {
	descriptor, _ := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return descriptor
})

// watchCaller follows a passage's caller until stop.
func watchCaller(s *passage) (stop func()) {
	conn, is := callerOf(s.incoming).Conn.(syscall.Conn)
	if !is {
		return func() {}
	}
	socket, err := conn.SyscallConn()
	if err != nil {
		return func() {}
	}
	var event unix.EpollEvent
	_ = socket.Control(func(descriptor uintptr) {
		event = unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: int32(descriptor)}
		hangups.passages.Store(event.Fd, s)
		_ = unix.EpollCtl(poller(), unix.EPOLL_CTL_ADD, int(descriptor), &event)
	})
	return func() {
		hangups.passages.CompareAndDelete(event.Fd, s)
		_ = socket.Control(func(descriptor uintptr) { _ = unix.EpollCtl(poller(), unix.EPOLL_CTL_DEL, int(descriptor), nil) })
	}
}

// noticeHangups returns once every hang-up so far has been dealt with.
func noticeHangups() {
	hangups.mu.Lock()
	defer hangups.mu.Unlock()
	var events [16]unix.EpollEvent
	for {
		n, err := unix.EpollWait(poller(), events[:], 0)
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			return
		}
		for _, event := range events[:max(n, 0)] {
			if s, found := hangups.passages.Load(event.Fd); found {
				s.(*passage).abandon()
			}
		}
	}
}
